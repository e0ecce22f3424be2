import { columns, oneLine } from "../../present/columns.ts";
import type { PolicyAnswer } from "./index.ts";

export function presentPolicyAnswer({ verdict, rule, reason, matches }: PolicyAnswer): string {
  const decided = `${verdict}: ${oneLine(reason)}`;
  if (matches.length === 0) return decided;
  const others = matches.slice(1).map((match) => [match.verdict, match.rule, match.reason]);
  return [
    decided,
    `Decided by ${rule}`,
    ...(others.length > 0 ? ["Also matching:", columns(others, "  ")] : []),
  ].join("\n");
}
