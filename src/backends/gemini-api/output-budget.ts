import type { Interaction } from "../../formats/interaction.ts";

// A model's `max_output_tokens` is one budget for the thinking and the answer, over all of its continuations.

/** Gemini 4's, for input and output together. */
const WINDOW_TOKENS = 1_048_576;
/** The budget of a request that names none. It is also the most that older models give. */
const DEFAULT_TOKENS = 65_536;
/** Not the whole window, since only Google knows how much of it earlier turns have taken. */
const FIRST_TOKENS = 262_144;
const CHARS_PER_TOKEN = 3;
const ANSWERS_AT_LENGTH = /^gemini-([4-9]|\d\d)/;

/** The budget to start with, when `sent` follows the interaction `before`. */
export function firstBudget(
  model: string | undefined,
  sent: unknown,
  before: Interaction | undefined,
): number {
  if (!ANSWERS_AT_LENGTH.test(model ?? "")) return DEFAULT_TOKENS;
  const { input = 0, output = 0 } = before?.usage ?? {};
  const room = WINDOW_TOKENS - input - output - Math.ceil(JSON.stringify(sent).length / CHARS_PER_TOKEN);
  return Math.max(DEFAULT_TOKENS, Math.min(FIRST_TOKENS, room));
}

/** The largest budget there can be, which the first interaction of an answer tells. */
export function wholeBudget({ usage }: Interaction): number {
  return usage ? WINDOW_TOKENS - usage.input : 0;
}
