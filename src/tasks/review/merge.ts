import type { Finding, Unconfirmed } from "./confirm.ts";

/** The share of their words that two accounts of one fault have in common, at the least. */
const MIN_SHARED = 0.4;
const STEM_CHARS = 5;
const COMMON_WORDS = new Set(
  "the and but for not now this that with when which from into any are has have was will can may its than then".split(
    " ",
  ),
);

/**
 * Makes one finding of those in which different models report the same fault at the same lines. In doubt they stay
 * apart, and a merged one keeps each model's words. The order is kept, so the most severe of them leads.
 */
export function mergeFindings<T extends Finding | Unconfirmed>(findings: readonly T[]): T[] {
  const merged: T[] = [];
  for (const finding of findings) {
    const at = merged.findIndex((other) => isSameFault(other, finding));
    const lead = merged[at];
    if (lead) merged[at] = { ...lead, foundBy: [...(lead.foundBy ?? []), ...(finding.foundBy ?? [])] };
    else merged.push(finding);
  }
  return merged;
}

function isSameFault(a: Finding | Unconfirmed, b: Finding | Unconfirmed): boolean {
  const isRemoved = (finding: Finding | Unconfirmed) => "removed" in finding && finding.removed;
  const overlaps = a.startLine <= b.endLine && b.startLine <= a.endLine;
  if (a.file !== b.file || !overlaps || isRemoved(a) !== isRemoved(b)) return false;
  if (a.foundBy?.some(({ model }) => model === b.foundBy?.[0]?.model)) return false;
  if (a.problem === b.problem) return true;
  // Any two faults of one line name the same code.
  const quoted = stemsOf(`${a.quote} ${b.quote}`);
  const own = ({ problem }: typeof a) => [...stemsOf(problem)].filter((stem) => !quoted.has(stem));
  const [first, second] = [own(a), own(b)];
  const shared = first.filter((stem) => second.includes(stem)).length;
  return shared >= 2 && (2 * shared) / (first.length + second.length) >= MIN_SHARED;
}

function stemsOf(text: string): Set<string> {
  const words = text.toLowerCase().match(/[\p{L}\d]{3,}/gu) ?? [];
  return new Set(words.filter((word) => !COMMON_WORDS.has(word)).map((word) => word.slice(0, STEM_CHARS)));
}
