import type { Report } from "../gate/report.ts";
import { isDelivered } from "../present/report.ts";
import { EXIT } from "./shell.ts";

export function exitStatusOf({ delivery }: Pick<Report, "delivery">, needsChange = false): number {
  if (delivery === "needs_review") return EXIT.held;
  return isDelivered(delivery, needsChange) ? EXIT.done : EXIT.failed;
}

/** The command that a person would run next, for a change that is not yet in their folder. */
export function nextCommand({ change, delivery }: Pick<Report, "change" | "delivery">): string | undefined {
  if (change === null) return undefined;
  if (delivery === "needs_review") return `To decide on it: gravlock queue show ${change}`;
  return isDelivered(delivery) ? `To land it: gravlock apply ${change}` : undefined;
}
