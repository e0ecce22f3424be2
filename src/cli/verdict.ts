import type { Report } from "../gate/report.ts";
import { isDelivered } from "../present/report.ts";
import { EXIT } from "./shell.ts";

export function exitStatusOf({ delivery }: Pick<Report, "delivery">, needsChange = false): number {
  if (delivery === "needs_review") return EXIT.held;
  return isDelivered(delivery, needsChange) ? EXIT.done : EXIT.failed;
}

/** The command that a person would run next. */
export function nextCommand(
  { change, delivery }: Pick<Report, "change" | "delivery">,
  isApplied: boolean,
): string | undefined {
  if (change === null) return undefined;
  if (isApplied) return `To take it back: gravlock undo ${change}`;
  if (delivery === "needs_review") return `To decide on it: gravlock queue show ${change}`;
  if (delivery === "partial") return `To land it as it is: gravlock apply ${change}`;
  return isDelivered(delivery) ? `To land it: gravlock apply ${change}` : undefined;
}
