import { GravlockError } from "../../core/errors.ts";
import type { Usage } from "../../core/runtime.ts";
import { count } from "../../core/wording.ts";
import { AnswerText, cutAtLimit } from "../answer-text.ts";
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

/** What a turn has produced so far. */
export class Answer extends AnswerText {
  readonly notices: string[] = [];
  readonly #turn: Turn;
  readonly #maxChars: number;
  #handle: string | undefined;

  constructor(turn: Turn, maxChars: number) {
    super(turn.onEvent, maxChars);
    this.#turn = turn;
    this.#maxChars = maxChars;
  }

  belongsTo(conversation: Conversation): void {
    this.#handle = handleOf(conversation);
    this.#turn.onEvent({ type: "conversation", id: this.#handle });
  }

  status(message: string): void {
    this.#turn.onEvent({ type: "status", message });
  }

  finish(ending: Ending): Reply {
    const { agentStatus, model, usage } = ending;
    const partial = this.#partial(ending);
    if (this.text.trim() === "" && this.#turn.access.kind !== "edit") {
      const reason = ["Gemini CLI finished without an answer.", partial].join(" ").trim();
      throw new GravlockError("empty_answer", reason, "Try again, or reword the request.");
    }
    const [text, conversation, notices] = [this.text, this.#handle, this.notices];
    return { text, partial, model, conversation, interaction: undefined, usage, agentStatus, notices };
  }

  #partial({ partial, lastOutputTokens = 0 }: Ending): string | undefined {
    if (this.isFull) return cutAtLimit(this.#maxChars);
    if (lastOutputTokens < NEARLY_ALL_OUTPUT_TOKENS) return partial;
    return `The model reached its output limit, at ${count(lastOutputTokens, "token")}.`;
  }
}
