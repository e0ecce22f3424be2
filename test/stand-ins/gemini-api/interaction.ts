import { EventEmitter, once } from "node:events";
import type { ModelRequest } from "../model.ts";
import type { Refusal } from "./refusals.ts";
import { charsPerToken, type Json, type Options } from "./service.ts";

/** What the model has been told, which an interaction hands on to the next. */
export type Context = Pick<ModelRequest, "text" | "history" | "media" | "results">;

// Google sends requests for these to newer models without a word.
const REROUTED: Record<string, string> = {
  "gemini-2.5-pro": "gemini-3.8-flash",
  "gemini-3.7-flash": "gemini-3.8-flash",
  "gemini-2.5-flash": "gemini-3.5-flash-lite",
  "gemini-3.5-flash": "gemini-3.6-flash",
};
const THOUGHT_TOKENS = 5;

/** One interaction, kept both as steps and as the events that tell of them. */
export class Interaction {
  readonly id: string;
  readonly body: Json;
  readonly context: Context;
  readonly steps: Json[] = [];
  readonly events: Json[] = [];
  status = "in_progress";
  refusal: Refusal | undefined;
  /** The stream stops short of its last event. */
  broken = false;
  /** What the output cap held back. */
  rest: AsyncIterable<string> | undefined;
  /** The answer's length, over this interaction and those that it continues. */
  answerChars = 0;
  /** The input of the interactions that it is chained to, which is read and billed again. */
  earlierTokens = 0;
  reads = 0;
  readonly #options: Options;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #cancelled = new AbortController();
  #outputChars = 0;

  constructor(id: string, body: Json, context: Context, options: Options) {
    this.#options = options;
    this.id = id;
    this.body = body;
    this.context = context;
    this.#emit({ event_type: "interaction.created", interaction: this.#head() });
    this.#emit({ event_type: "interaction.status_update", interaction_id: id, status: this.status });
  }

  get signal(): AbortSignal {
    return this.#cancelled.signal;
  }

  get running(): boolean {
    return this.status === "in_progress";
  }

  get inputTokens(): number {
    const text = JSON.stringify(this.body.input, (key, value) => (key === "data" ? "" : value)) ?? "";
    return this.earlierTokens + Math.ceil(text.length / charsPerToken(this.#options));
  }

  toJSON(): Json {
    return { ...this.#head(), steps: this.steps };
  }

  async changed(): Promise<void> {
    await once(this.#changes, "change");
  }

  /** Adds a whole step. Its start event carries only `opening`, and the deltas bring the rest. */
  add(opening: Json, deltas: Json[], whole: Json): void {
    const index = this.steps.push({ ...opening, ...whole }) - 1;
    this.#emit({ event_type: "step.start", index, step: opening });
    for (const delta of deltas) this.#emit({ event_type: "step.delta", index, delta });
    this.#emit({ event_type: "step.stop", index });
  }

  say(text: string): void {
    if (!this.running || text === "") return;
    if (this.steps.at(-1)?.type !== "model_output") {
      const index = this.steps.push({ type: "model_output", content: [{ type: "text", text: "" }] }) - 1;
      this.#emit({ event_type: "step.start", index, step: { type: "model_output" } });
    }
    const index = this.steps.length - 1;
    for (const block of this.steps[index]?.content ?? []) block.text += text;
    this.#outputChars += text.length;
    this.answerChars += text.length;
    this.#emit({ event_type: "step.delta", index, delta: { type: "text", text } });
  }

  /** Adds sources to what it has just said. Offsets count bytes, and a zero is left out. */
  cite(): void {
    const index = this.steps.length - 1;
    const block = this.steps[index]?.content?.[0];
    const annotations = (this.#options.citations ?? []).flatMap(({ words, url, title }) => {
      const start = Buffer.from(block?.text ?? "").indexOf(words);
      const span = { start_index: start || undefined, end_index: start + Buffer.byteLength(words) };
      return start < 0 ? [] : { type: "url_citation", url, title, ...span };
    });
    if (annotations.length === 0) return;
    block.annotations = annotations;
    this.#emit({ event_type: "step.delta", index, delta: { type: "text_annotation_delta", annotations } });
  }

  stopSaying(): void {
    const speaking = this.events.at(-1)?.delta?.type.startsWith("text");
    if (speaking) this.#emit({ event_type: "step.stop", index: this.steps.length - 1 });
  }

  finish(status: string): void {
    if (!this.running) return;
    this.stopSaying();
    this.status = status;
    // This event comes whatever the status, and has no steps.
    this.#emit({ event_type: "interaction.completed", interaction: this.#head() });
  }

  fail(refusal: Refusal, { broken = false } = {}): void {
    if (!this.running) return;
    this.status = "failed";
    this.refusal = refusal;
    this.broken = broken;
    if (broken) this.#changes.emit("change");
    else this.#emit({ event_type: "error", error: refusal.error });
  }

  cancel(): void {
    if (!this.running) return;
    this.finish("cancelled");
    this.#cancelled.abort();
  }

  #emit(event: Json): void {
    this.events.push(event);
    this.#changes.emit("change");
  }

  #head(): Json {
    const { agent, model, store, previous_interaction_id } = this.body;
    const usage = {
      total_input_tokens: this.inputTokens,
      total_output_tokens: Math.ceil(this.#outputChars / charsPerToken(this.#options)),
      total_thought_tokens: this.steps.length > 0 ? THOUGHT_TOKENS : 0,
    };
    const searches = this.steps.flatMap(
      (step) => (step.type === "google_search_call" && step.arguments.queries) || [],
    );
    return {
      id: store === false ? undefined : this.id,
      object: "interaction",
      status: this.status,
      previous_interaction_id,
      // A background run has been seen to leave the id of its environment out.
      ...(agent ? { agent, environment_id: null } : { model: REROUTED[model] ?? model }),
      ...(!this.running && {
        usage: {
          ...usage,
          total_tokens: Object.values(usage).reduce((a, b) => a + b),
          // A part of the input, and not more on top of it.
          total_cached_tokens: Math.floor(this.inputTokens * (this.#options.cachedShare ?? 0)),
          ...(searches.length > 0 && {
            grounding_tool_count: [{ type: "google_search", count: searches.length }],
          }),
        },
      }),
      ...(this.rest && { continuation_token: `after-${this.id}` }),
      ...(this.refusal && { errors: [this.refusal.error] }),
    };
  }
}
