import type { Interaction } from "../../formats/interaction.ts";
import type { RequestBody } from "./client.ts";

// A model's `max_output_tokens` is one budget for the thinking and the answer, over all of its continuations.

/** Gemini 4's, for input and output together. */
const WINDOW_TOKENS = 1_048_576;
/** The budget of a request that names none. It is also the most that older models give. */
const DEFAULT_TOKENS = 65_536;
const FIRST_TOKENS = 262_144;
const ANSWERS_AT_LENGTH = /^gemini-([4-9]|\d\d)/;

/** The budget to start with, when `request` follows the interaction `before`. One that does not fit is refused. */
export function firstBudget(
  model: string | undefined,
  request: RequestBody,
  before: Interaction | undefined,
): number {
  // Only Google knows how much of the window a session's earlier turns have taken.
  const isRoomUnknown = request.previous_interaction_id !== undefined && !before?.usage;
  if (isRoomUnknown || !ANSWERS_AT_LENGTH.test(model ?? "")) return DEFAULT_TOKENS;
  const { input = 0, output = 0 } = before?.usage ?? {};
  // In a table of figures, nearly every byte is a token.
  const room = WINDOW_TOKENS - input - output - Buffer.byteLength(JSON.stringify(request.input));
  return Math.max(DEFAULT_TOKENS, Math.min(FIRST_TOKENS, room));
}

/** The largest budget there can be, which the first interaction of an answer tells. */
export function wholeBudget({ usage }: Interaction): number {
  return usage ? WINDOW_TOKENS - usage.input : 0;
}
