import { MAX_ANSWER_CHARS } from "../core/limits.ts";
import { count } from "../core/wording.ts";
import type { Turn } from "./backend.ts";

/** An answer as it comes in, up to a limit. Each piece is passed on. */
export class AnswerText {
  readonly #emit: Turn["onEvent"];
  readonly #maxChars: number;
  #text = "";
  #isFull = false;

  constructor(emit: Turn["onEvent"], maxChars = MAX_ANSWER_CHARS) {
    this.#emit = emit;
    this.#maxChars = maxChars;
  }

  get text(): string {
    return this.#text;
  }

  /** More has come than is kept, so the model should be stopped. */
  get isFull(): boolean {
    return this.#isFull;
  }

  add(piece: string): void {
    if (this.#isFull) return;
    const delta = startOf(piece, this.#maxChars - this.#text.length);
    this.#isFull = delta.length < piece.length;
    this.#text += delta;
    if (delta) this.#emit({ type: "text", delta });
  }

  /** Voids the text so far, unless it is all that will be kept. */
  reset(): void {
    if (this.#isFull || this.#text === "") return;
    this.#text = "";
    this.#emit({ type: "reset" });
  }
}

/** At most `maxChars` of a text, and never half of a surrogate pair. */
export function startOf(text: string, maxChars: number): string {
  return text.length > maxChars ? text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, "") : text;
}

/** Why an answer that passed the limit is partial. */
export function cutAtLimit(maxChars = MAX_ANSWER_CHARS): string {
  return `The answer was cut at ${count(maxChars, "character")}.`;
}
