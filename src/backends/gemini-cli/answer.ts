import { GravlockError } from "../../core/errors.ts";
import type { Usage } from "../../core/runtime.ts";
import { count } from "../../core/wording.ts";
import type { Reply, Turn } from "../backend.ts";
import { type Conversation, handleOf } from "./conversation.ts";

// The CLI reports a reply that was cut at the model's 65,536 tokens as a plain success.
const NEARLY_ALL_OUTPUT_TOKENS = 65_500;

export interface Ending {
  agentStatus: string;
  partial?: string;
  model?: string;
  usage?: Usage;
  /** Of the model's last message alone. */
  lastOutputTokens?: number;
}

/** What a turn has produced so far. It passes each piece on as it comes. */
export class Answer {
  readonly notices: string[] = [];
  readonly #turn: Turn;
  readonly #maxChars: number;
  #text = "";
  #isFull = false;
  #handle: string | undefined;

  constructor(turn: Turn, maxChars: number) {
    this.#turn = turn;
    this.#maxChars = maxChars;
  }

  get text(): string {
    return this.#text;
  }

  /** More has come than is kept, so the model should be stopped. */
  get isFull(): boolean {
    return this.#isFull;
  }

  belongsTo(conversation: Conversation): void {
    this.#handle = handleOf(conversation);
    this.#turn.onEvent({ type: "conversation", id: this.#handle });
  }

  add(piece: string): void {
    if (this.#isFull) return;
    const room = this.#maxChars - this.#text.length;
    this.#isFull = piece.length > room;
    const delta = this.#isFull ? piece.slice(0, room).replace(/[\ud800-\udbff]$/, "") : piece;
    this.#text += delta;
    if (delta) this.#turn.onEvent({ type: "text", delta });
  }

  reset(): void {
    if (this.#isFull || this.#text === "") return;
    this.#text = "";
    this.#turn.onEvent({ type: "reset" });
  }

  status(message: string): void {
    this.#turn.onEvent({ type: "status", message });
  }

  finish(ending: Ending): Reply {
    const { agentStatus, model, usage } = ending;
    const partial = this.#partial(ending);
    if (this.#text.trim() === "" && this.#turn.access.kind !== "edit") {
      const reason = ["Gemini CLI finished without an answer.", partial].join(" ").trim();
      throw new GravlockError("empty_answer", reason, "Try again, or reword the request.");
    }
    const [text, conversation, notices] = [this.#text, this.#handle, this.notices];
    return { text, partial, model, conversation, interaction: undefined, usage, agentStatus, notices };
  }

  #partial({ partial, lastOutputTokens = 0 }: Ending): string | undefined {
    if (this.#isFull) return `The answer was stopped at ${count(this.#maxChars, "character")}.`;
    if (lastOutputTokens < NEARLY_ALL_OUTPUT_TOKENS) return partial;
    return `The model reached its output limit, at ${count(lastOutputTokens, "token")}.`;
  }
}
