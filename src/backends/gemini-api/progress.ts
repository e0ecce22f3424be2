import { GravlockError } from "../../core/errors.ts";
import { duration, excerpt } from "../../core/wording.ts";
import { answerOf, type Interaction, isCall, textOf, toolNameOf } from "../../formats/interaction.ts";
import { InteractionStream } from "../../formats/interaction-events.ts";
import { AnswerText, cutAtLimit } from "../answer-text.ts";
import type { Reply, Turn } from "../backend.ts";
import { withoutPrefix } from "./calls.ts";

// With these, a poll may leave out steps that the stream has already shown.
const WITHOUT_RESULT = ["queued", "in_progress", "failed", "cancelled"];

const RUNNING = ["queued", "in_progress"];

const STOPPED_EARLY = new Map([
  [
    "incomplete",
    'Google ended the answer early: at "maxTokens", at the end of the model\'s window or by a content filter.',
  ],
  ["budget_exceeded", "The run used up its budget of tokens."],
  ["requires_continuation", 'The answer reached the limit on tokens ("maxTokens") or on continuations.'],
]);

/** Follows a turn through its interactions, streamed or polled, and tells the caller what is new. */
export class TurnProgress {
  readonly answer: AnswerText;
  stream = new InteractionStream();
  readonly notices: string[] = [];
  readonly #turn: Turn;
  readonly #stored: boolean;
  #snapshot: Interaction | undefined;
  #carried = "";
  #conversation: string | undefined;

  constructor(turn: Turn, stored: boolean) {
    this.answer = new AnswerText(turn.onEvent);
    this.#turn = turn;
    this.#stored = stored;
  }

  /** The latest interaction, as far as it is known. */
  get interaction(): Interaction {
    return this.#snapshot ?? this.stream.interaction;
  }

  /** The next interaction begins. Its text goes on from the answer so far. */
  begin(): void {
    this.stream = new InteractionStream();
    this.#snapshot = undefined;
    this.#carried = this.answer.text;
  }

  /** Voids what the latest interaction said before it failed, since it is to be made again. */
  takeBack({ reason }: GravlockError): void {
    this.notices.push(`A request failed partway and was sent again, so it may be billed twice. ${reason}`);
    this.answer.reset();
    this.answer.add(this.#carried);
  }

  addEvent(event: unknown): void {
    const added = this.stream.add(event);
    this.identify(this.stream.head.id);
    if (!added) return;
    if ("text" in added) this.answer.add(added.text);
    else if (isCall(added.started)) this.#calling(toolNameOf(added.started));
    else if (added.started.type === "thought") this.status("Thinking");
    else this.answer.add(textOf(added.started));
  }

  /** Takes the whole interaction as it now stands, in place of what was streamed. */
  addSnapshot(snapshot: Interaction): void {
    // Steps up to the user's message are the history of earlier turns.
    const own = snapshot.steps.slice(snapshot.steps.findLastIndex(({ type }) => type === "user_input") + 1);
    const keepKnown = own.length === 0 && WITHOUT_RESULT.includes(snapshot.status ?? "");
    const steps = keepKnown ? this.interaction.steps : own;
    this.#snapshot = { ...snapshot, steps };
    this.identify(snapshot.id);
    const whole = (steps.some(isCall) ? "" : this.#carried) + answerOf(steps);
    if (!whole.startsWith(this.answer.text)) this.answer.reset();
    this.answer.add(whole.slice(this.answer.text.length));
  }

  identify(id: string | undefined): void {
    if (!this.#stored || !id || id === this.#conversation) return;
    this.#conversation = id;
    this.#turn.onEvent({ type: "conversation", id });
  }

  /** What the turn amounts to, given its last interaction. */
  reply(last: Interaction): Omit<Reply, "notices"> {
    const { text, isFull } = this.answer;
    if (last.status === "cancelled") {
      const reason = "The run was cancelled at Google, and not by gravlock.";
      throw new GravlockError("backend_failed", reason, "Start it again if you still need it.");
    }
    const partial = isFull ? cutAtLimit() : whyPartial(last);
    if (text.trim() === "" && this.#turn.access.kind !== "edit") {
      const reason = ["The model gave no answer.", partial].filter(Boolean).join(" ");
      throw new GravlockError("empty_answer", reason, "Ask again in other words, or use another model.");
    }
    return {
      text,
      partial,
      model: last.agent ?? last.model,
      // Google refuses a message that follows an unfinished interaction.
      conversation: this.#stored && last.status === "completed" ? last.id : undefined,
      interaction: last.id,
      usage: this.#turn.allowance.used,
      agentStatus: last.status ?? "unknown",
    };
  }

  status(message: string): void {
    this.#turn.onEvent({ type: "status", message });
  }

  readonly waiting = (ms: number, error: GravlockError): void => {
    this.#turn.onRetry?.(error);
    this.status(`Trying again in ${duration(ms)} (${error.code.replaceAll("_", " ")})`);
  };

  #calling(name: string): void {
    this.answer.reset();
    this.status(`Calling ${excerpt(withoutPrefix(name), 80)}`);
  }
}

export function isRunning({ status }: Pick<Interaction, "status">): boolean {
  return status === undefined || RUNNING.includes(status);
}

function whyPartial({ status = "unknown", steps }: Interaction): string | undefined {
  if (status !== "completed") {
    return STOPPED_EARLY.get(status) ?? `Google left the run with the status "${excerpt(status, 80)}".`;
  }
  const error = steps.findLast((step) => step.type === "model_output")?.error;
  return error
    ? `The answer ended with an error: ${excerpt(error.message ?? "no reason was given")}`
    : undefined;
}
