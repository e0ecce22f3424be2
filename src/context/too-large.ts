import { GravlockError } from "../core/errors.ts";
import { grouped, size } from "../core/wording.ts";
import { listed } from "./listed.ts";

/** A file, a pasted text or the prompt. */
export interface Weight {
  path: string;
  bytes: number;
}

export const PROMPT = "the prompt itself";

export function totalOf(weights: readonly { bytes: number }[]): number {
  return weights.reduce((total, { bytes }) => total + bytes, 0);
}

/** `what` is the subject of a sentence, and `ways` is anything that helps beyond sending less. */
export function tooLarge(
  what: string,
  bytes: number,
  limit: number,
  weights: readonly Weight[],
  ways = "",
): GravlockError {
  const largest = weights
    .toSorted((a, b) => b.bytes - a.bytes)
    .map(({ path, bytes }) => `${path} (${size(bytes)})`);
  const [over, most] =
    size(bytes) === size(limit) ? [`${grouped(bytes)} B`, `${grouped(limit)} B`] : [size(bytes), size(limit)];
  const reason = `${what} ${over}, over the limit of ${most}, so nothing was sent. Largest: ${listed(largest)}.`;
  const less =
    weights.length === 1 && weights[0]?.path === PROMPT
      ? "Shorten the prompt, or split it into several questions."
      : "Name fewer files or a line range (@file:1-200), list generated files in .gravlockignore, or split the question.";
  return new GravlockError("too_large", reason, `${less} ${ways}`.trim());
}
