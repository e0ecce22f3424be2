import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import { count, listed } from "../../core/wording.ts";
import { readGrounding } from "../../formats/grounding.ts";
import { type Interaction, type InteractionStep, unreadable } from "../../formats/interaction.ts";
import type { Reply, Turn } from "../backend.ts";
import { runsAtGoogle, type TurnCalls } from "./calls.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { isBadRequest, withNotices } from "./failures.ts";
import type { UploadedUris } from "./files.ts";
import { isRunning, TurnProgress } from "./progress.ts";
import { retrying } from "./retry.ts";

/** What the two backends do differently. */
interface InteractionMode {
  client: ApiClient;
  /** What goes into every request, since Google carries over only the steps. */
  constants(tokens: { left: number; output: number }): RequestBody;
  /** Unset for an agent, which takes no budget for its output. */
  model?: string;
  uris?: UploadedUris;
  /** Creates one interaction, and follows it until it stops or the answer overflows. */
  exchange(client: ApiClient, body: RequestBody, progress: TurnProgress, signal: AbortSignal): Promise<void>;
}

/** Gemini 4's, for input and output together. */
const WINDOW_TOKENS = 1_048_576;
/** The budget of a request that names none. It is also the most that older models give. */
const DEFAULT_TOKENS = 65_536;
const FIRST_TOKENS = 262_144;
const ANSWERS_AT_LENGTH = /^gemini-([4-9]|\d\d)/;

// An answer reaches MAX_ANSWER_CHARS in about 60. This ends a run of continuations that add nothing.
const MAX_CONTINUATIONS = 100;
const NOT_REMEMBERED =
  "Google cannot go on from an unfinished turn, so the session's later answers will not know of this one.";
const WENT_BACK =
  "The session's last turn never finished, so the model answered without knowing of it or its files.";

/** One turn: a chain of interactions, through function calls and past the output cap, up to the answer. */
export function converse(
  turn: Turn,
  calls: TurnCalls,
  mode: InteractionMode,
  settings: Settings,
): Promise<Reply> {
  return new InteractionChain(turn, calls, mode, settings).run();
}

class InteractionChain {
  readonly #turn: Turn;
  readonly #calls: TurnCalls;
  readonly #mode: InteractionMode;
  readonly #settings: Settings;
  readonly #progress: TurnProgress;
  /** Every step of the turn, for sending again when Google stores nothing. */
  #history: InteractionStep[] = [];
  /** The steps since the last results were sent. */
  #open: InteractionStep[] = [];
  #last: Interaction | undefined;

  constructor(turn: Turn, calls: TurnCalls, mode: InteractionMode, settings: Settings) {
    this.#turn = turn;
    this.#calls = calls;
    this.#mode = mode;
    this.#settings = settings;
    this.#progress = new TurnProgress(turn, settings.api.store);
  }

  async run(): Promise<Reply> {
    const { signal, conversation } = this.#turn;
    try {
      const reply = await this.#loop().finally(() => this.#calls.close(this.#open));
      if (conversation && !reply.conversation) this.#progress.notices.push(NOT_REMEMBERED);
      const web = this.#turn.web && this.#grounding();
      return { ...reply, ...(web && { web }), notices: [...this.#calls.notices, ...this.#progress.notices] };
    } catch (thrown) {
      const error = withNotices(
        toGravlockError(signal.aborted ? signal.reason : thrown),
        this.#progress.notices,
      );
      const { text } = this.#progress.answer;
      throw text ? error.with({ partialText: text }) : error;
    }
  }

  #grounding(): Reply["web"] {
    const { unread, ...web } = readGrounding(this.#open);
    const { notices } = this.#progress;
    if (unread.length > 0) notices.push(`Google could not read ${listed(unread)}.`);
    if (web.sources.length === 0) notices.push("The answer cites no source on the web.");
    return web;
  }

  async #loop(): Promise<Omit<Reply, "notices">> {
    const { signal, allowance } = this.#turn;
    let last = await this.#sendMessage();
    for (let turns = 1; ; turns++) {
      if (this.#progress.answer.isFull || last.status !== "requires_action")
        return this.#progress.reply(last);
      if (turns >= this.#settings.maxTurns) throw tooManyTurns(turns);
      allowance.requireSome();
      const results = await this.#calls.answer(this.#open, signal);
      if (results.length === 0)
        throw unreadable("interaction", "it waits for a result but holds no new call");
      last = await this.#send(this.#request(results, last.id));
    }
  }

  /** A run that died may have left the session at an unfinished interaction, which would refuse every message. */
  async #sendMessage(): Promise<Interaction> {
    const { conversation, signal } = this.#turn;
    const message = userInput(this.#turn, this.#mode.uris);
    // Bare content is the one form of a message that both models and agents are documented to take.
    const sendAfter = (previous: string | undefined) =>
      this.#send({ ...this.#request([message], previous), input: message.content });
    try {
      return await sendAfter(conversation);
    } catch (error) {
      if (!conversation || this.#last || !isBadRequest(toGravlockError(error))) throw error;
      const previous = await lastCompleted(this.#mode.client, conversation, signal).catch(() => conversation);
      if (previous === conversation) throw error;
      this.#progress.notices.push(WENT_BACK);
      return sendAfter(previous);
    }
  }

  #request(input: InteractionStep[], previous: string | undefined): RequestBody {
    if (this.#settings.api.store) return { input, previous_interaction_id: previous };
    // A call that the output cap cut off has come again, whole.
    const steps = this.#open.filter((step) => typeof step.arguments !== "string");
    this.#history = [...this.#history, ...steps, ...input];
    return { input: this.#history, store: false };
  }

  #send(request: RequestBody): Promise<Interaction> {
    return this.#pastOutputCap(request).finally(() => this.#turn.allowance.release());
  }

  async #pastOutputCap(request: RequestBody): Promise<Interaction> {
    const { model } = this.#mode;
    const { allowance, signal } = this.#turn;
    await allowance.reserve(signal);
    allowance.requireSome();
    const allowed = allowance.tokensLeft;
    this.#open = [];
    let budget = Math.min(firstBudget(this.#mode, request, this.#last), allowed);
    let last = await this.#exchange(request, budget);
    const whole = model ? Math.min(wholeBudget(last), allowed) : 0;
    for (let more = 0; more < MAX_CONTINUATIONS && last.continuationToken; more++) {
      await allowance.reserve(signal);
      if (this.#progress.answer.isFull || allowance.tokensLeft <= 0) break;
      if (last.status === "incomplete" && budget < whole) budget = whole;
      else if (last.status !== "requires_continuation") break;
      this.#progress.status("Continuing past the output cap");
      const from = this.#settings.api.store ? { previous_interaction_id: last.id } : request;
      last = await this.#exchange({ ...from, continuation_token: last.continuationToken }, budget);
    }
    return last;
  }

  /** Google may accept a request and only then fail it, so this level tries again too. */
  #exchange(request: RequestBody, output: number): Promise<Interaction> {
    const { client, constants, exchange } = this.#mode;
    const { signal, access, allowance } = this.#turn;
    const progress = this.#progress;
    const body = { ...constants({ left: allowance.tokensLeft, output }), ...request };
    const open = this.#open;
    // A question that has cost one request is for the user to ask again. Here, more would be lost with it.
    let mayPayTwice = access.kind === "edit" || this.#last !== undefined;
    let begun: GravlockError | undefined;
    return retrying(client.waits, { signal, onWait: progress.waiting }, async () => {
      if (begun) {
        progress.takeBack(begun);
        mayPayTwice = false;
      }
      progress.begin();
      try {
        await exchange(client, body, progress, signal);
      } finally {
        this.#open = open.concat(progress.interaction.steps);
      }
      const { interaction } = progress;
      this.#count(interaction);
      const { status, steps, usage, problem = steps.findLast((step) => step.error)?.error } = interaction;
      // A stream that ends with an error event never tells its last status.
      const hasFailed = status === "failed" || (problem && isRunning(interaction));
      if (!hasFailed || progress.answer.isFull) return { value: interaction };
      const failed = client.failedTry({ problem: problem ?? {}, subject: body });
      // Whatever the model has begun may be billed. A poll may show it only in the usage.
      begun = steps.length > 0 || usage?.output ? failed.error : undefined;
      const mayRepeat = !begun || (mayPayTwice && allowance.tokensLeft > 0 && !steps.some(runsAtGoogle));
      return mayRepeat ? failed : { ...failed, clears: undefined };
    });
  }

  #count(interaction: Interaction): void {
    const { usage, cachedTokens = 0 } = interaction;
    this.#last = interaction;
    if (usage)
      this.#turn.allowance.spend(
        { ...usage, cached: Math.min(cachedTokens, usage.input) },
        interaction.model,
      );
  }
}

/** The interaction itself if it completed, or else the nearest before it that did. Only such a one takes a new message. */
async function lastCompleted(
  client: ApiClient,
  id: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { status, previous } = await client.lookUp(id, signal);
  return status === "completed" ? id : previous && lastCompleted(client, previous, signal);
}

/**
 * A model's `max_output_tokens` is one budget for the thinking and the answer, over all of its continuations. This is
 * the one to start with, when `request` follows the interaction `before`. One that does not fit is refused.
 */
function firstBudget(
  { model, uris }: InteractionMode,
  request: RequestBody,
  before: Interaction | undefined,
): number {
  // Only Google knows how much of the window a session's earlier turns, or uploaded files, have taken.
  const isRoomUnknown = Boolean(request.previous_interaction_id || uris?.size) && !before?.usage;
  if (isRoomUnknown || !ANSWERS_AT_LENGTH.test(model ?? "")) return DEFAULT_TOKENS;
  const { input = 0, output = 0 } = before?.usage ?? {};
  // In a table of figures, nearly every byte is a token.
  const room = WINDOW_TOKENS - input - output - Buffer.byteLength(JSON.stringify(request.input));
  return Math.max(DEFAULT_TOKENS, Math.min(FIRST_TOKENS, room));
}

/** The largest budget there can be, which the first interaction of an answer tells. */
function wholeBudget({ usage }: Interaction): number {
  return usage ? WINDOW_TOKENS - usage.input : 0;
}

/** Media come first, since Google's cache serves only an identical start. */
function userInput({ text, media }: Turn, uris: UploadedUris | undefined): InteractionStep {
  const attached = media.map((one) => {
    const uri = uris?.get(one);
    return {
      type: /^(image|audio|video)\//.exec(one.mimeType)?.[1] ?? "document",
      mime_type: one.mimeType,
      ...(uri ? { uri } : { data: Buffer.from(one.bytes.subarray()).toString("base64") }),
    };
  });
  return { type: "user_input", content: [...attached, { type: "text", text }] };
}

function tooManyTurns(turns: number): GravlockError {
  const reason = `The model was still calling tools after ${count(turns, "turn")}.`;
  return new GravlockError(
    "limit_reached",
    reason,
    'Give it a smaller task, or raise "maxTurns" in config.json.',
  );
}
