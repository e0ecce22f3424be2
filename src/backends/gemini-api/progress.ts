import type { GravlockError } from "../../core/errors.ts";
import { duration, excerpt } from "../../core/wording.ts";
import { answerOf, type Interaction, isCall, textOf, toolNameOf } from "../../formats/interaction.ts";
import { InteractionStream } from "../../formats/interaction-events.ts";
import { AnswerText } from "../answer-text.ts";
import type { Turn } from "../backend.ts";
import { withoutPrefix } from "./calls.ts";

// With these, a poll may leave out steps that the stream has already shown.
const WITHOUT_RESULT = ["queued", "in_progress", "failed", "cancelled"];

/** Follows a turn through its interactions, streamed or polled, and tells the caller what is new. */
export class Progress {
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

  hear(event: unknown): void {
    const news = this.stream.add(event);
    this.identify(this.stream.head.id);
    if (!news) return;
    if ("text" in news) this.answer.add(news.text);
    else if (isCall(news.started)) this.#calling(toolNameOf(news.started));
    else if (news.started.type === "thought") this.status("Thinking");
    else this.answer.add(textOf(news.started));
  }

  /** Takes the whole interaction as it now stands, in place of what was streamed. */
  see(snapshot: Interaction): void {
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
