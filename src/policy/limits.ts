import { count, size } from "../core/wording.ts";
import { type Decision, decide } from "./decision.ts";
import type { Measure, Policy } from "./policy.ts";

const WORDINGS: Record<Measure, (amount: number) => string> = {
  lines: (amount) => count(amount, "changed line"),
  bytes: size,
  files: (amount) => count(amount, "file"),
};

/** The thresholds that these amounts go past. */
export function explainSize(
  policy: Policy,
  what: string,
  amounts: Partial<Record<Measure, number>>,
): Decision[] {
  return [...policy.written.limits, ...policy.defaults.limits].flatMap((rule) => {
    const [amount = 0, worded] = [amounts[rule.measure], WORDINGS[rule.measure]];
    if (amount <= rule.most) return [];
    const reason = `it comes to ${worded(amount)}, and the limit is ${worded(rule.most)}`;
    return [decide({ ...rule, reason }, what, "too_large")];
  });
}
