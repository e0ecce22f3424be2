import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Usage } from "../../core/runtime.ts";
import type { Settings } from "../../core/settings.ts";
import { count } from "../../core/wording.ts";
import { type Interaction, type InteractionStep, unreadable } from "../../formats/interaction.ts";
import type { Reply, Turn } from "../backend.ts";
import type { Calls } from "./calls.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { withNotices } from "./failures.ts";
import { Progress } from "./progress.ts";
import { replyOf } from "./reply.ts";

/** What the two backends do differently. */
export interface Channel {
  client: ApiClient;
  /** What goes into every request, since Google carries over only the steps. */
  constants(tokensLeft: number): RequestBody;
  /** Creates one interaction, and follows it until it stops or the answer overflows. */
  exchange(client: ApiClient, body: RequestBody, progress: Progress, signal: AbortSignal): Promise<void>;
}

// An answer reaches MAX_ANSWER_CHARS in about 60. This ends a run of continuations that add nothing.
const MAX_CONTINUATIONS = 100;

/** One turn: a chain of interactions, through function calls and past the output cap, up to the answer. */
export function converse(turn: Turn, calls: Calls, channel: Channel, settings: Settings): Promise<Reply> {
  return new Chain(turn, calls, channel, settings).run();
}

class Chain {
  readonly #turn: Turn;
  readonly #calls: Calls;
  readonly #channel: Channel;
  readonly #settings: Settings;
  readonly #progress: Progress;
  /** Every step of the turn, for sending again when Google stores nothing. */
  #history: InteractionStep[] = [];
  /** The steps since the last results were sent. */
  #open: InteractionStep[] = [];
  #usage: Usage | undefined;

  constructor(turn: Turn, calls: Calls, channel: Channel, settings: Settings) {
    this.#turn = turn;
    this.#calls = calls;
    this.#channel = channel;
    this.#settings = settings;
    this.#progress = new Progress(turn.onEvent, settings.api.store);
  }

  async run(): Promise<Reply> {
    const { signal } = this.#turn;
    try {
      const reply = await this.#loop().finally(() => this.#calls.close(this.#open));
      return { ...reply, notices: [...this.#calls.notices, ...this.#progress.notices] };
    } catch (thrown) {
      const error = withNotices(
        toGravlockError(signal.aborted ? signal.reason : thrown),
        this.#progress.notices,
      );
      const { text } = this.#progress.answer;
      throw text ? error.with({ partialText: text }) : error;
    }
  }

  async #loop(): Promise<Omit<Reply, "notices">> {
    const { conversation, access, signal } = this.#turn;
    const message = userInput(this.#turn);
    // Bare content is the one form of a message that both models and agents are documented to take.
    let request: RequestBody = { ...this.#request([message], conversation), input: message.content };
    for (let turns = 1; ; turns++) {
      const last = await this.#pastOutputCap(request);
      const { text, isFull: overflowed } = this.#progress.answer;
      if (overflowed || last.status !== "requires_action") {
        if (last.status === "failed" && !overflowed) throw this.#failure(last);
        const stored = this.#settings.api.store;
        return replyOf(last, { text, overflowed, stored, usage: this.#usage, access });
      }
      this.#checkCaps(turns);
      const results = await this.#calls.answer(this.#open, signal);
      if (results.length === 0)
        throw unreadable("interaction", "it waits for a result but holds no new call");
      request = this.#request(results, last.id);
    }
  }

  #request(input: InteractionStep[], previous: string | undefined): RequestBody {
    if (this.#settings.api.store) return { input, previous_interaction_id: previous };
    this.#history = [...this.#history, ...this.#open, ...input];
    return { input: this.#history, store: false };
  }

  async #pastOutputCap(request: RequestBody): Promise<Interaction> {
    this.#open = [];
    let last = await this.#exchange(request);
    for (let more = 0; more < MAX_CONTINUATIONS && this.#canContinue(last); more++) {
      this.#progress.status("Continuing past the output cap");
      last = await this.#exchange({
        previous_interaction_id: last.id,
        continuation_token: last.continuationToken,
      });
    }
    return last;
  }

  #canContinue({ status, id, continuationToken }: Interaction): boolean {
    const possible = this.#settings.api.store && id !== undefined && continuationToken !== undefined;
    return (
      status === "requires_continuation" && possible && !this.#progress.answer.isFull && this.#tokensLeft > 0
    );
  }

  async #exchange(request: RequestBody): Promise<Interaction> {
    const { client, constants, exchange } = this.#channel;
    this.#progress.begin();
    try {
      await exchange(
        client,
        { ...constants(this.#tokensLeft), ...request },
        this.#progress,
        this.#turn.signal,
      );
    } finally {
      this.#open = this.#open.concat(this.#progress.interaction.steps);
    }
    const { interaction } = this.#progress;
    if (interaction.usage) {
      const { input = 0, output = 0 } = this.#usage ?? {};
      this.#usage = { input: input + interaction.usage.input, output: output + interaction.usage.output };
    }
    return interaction;
  }

  get #tokensLeft(): number {
    return this.#settings.maxTokens - (this.#usage?.input ?? 0) - (this.#usage?.output ?? 0);
  }

  #checkCaps(turns: number): void {
    const { maxTurns, maxTokens } = this.#settings;
    if (turns >= maxTurns) throw limitReached(count(maxTurns, "turn"), "maxTurns");
    if (this.#tokensLeft <= 0) throw limitReached(count(maxTokens, "token"), "maxTokens");
  }

  #failure({ problem, steps, model, agent }: Interaction): GravlockError {
    const told = problem ?? steps.findLast((step) => step.error)?.error ?? {};
    return this.#channel.client.explain({ problem: told, subject: { model, agent } });
  }
}

function userInput({ text, media }: Turn): InteractionStep {
  const attached = media.map(({ mimeType, bytes }) => ({
    type: mimeType.startsWith("image/") ? "image" : "document",
    mime_type: mimeType,
    data: Buffer.from(bytes).toString("base64"),
  }));
  return { type: "user_input", content: [{ type: "text", text }, ...attached] };
}

function limitReached(limit: string, setting: string): GravlockError {
  const remedy = `Give it a smaller task, or raise "${setting}" in config.json.`;
  return new GravlockError("limit_reached", `The model was still calling tools after ${limit}.`, remedy);
}
