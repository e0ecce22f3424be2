import type { SessionUpdate } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { count } from "../../core/wording.ts";
import { AnswerText, cutAtLimit } from "../answer-text.ts";
import type { Reply, Turn } from "../backend.ts";
import type { Cli } from "./cli.ts";
import { failureOf } from "./failures.ts";
import { isGateTool, plainName, policyIgnored } from "./policy.ts";

const responseSchema = z.object({
  stopReason: z.string(),
  usage: z
    .object({ inputTokens: z.number(), outputTokens: z.number(), thoughtTokens: z.number().catch(0) })
    .optional()
    .catch(undefined),
  _meta: z
    .object({ quota: z.object({ model_usage: z.array(z.object({ model: z.string() })) }) })
    .optional()
    .catch(undefined),
});

const EARLY_STOPS: Record<string, string> = {
  max_tokens: "The conversation outgrew the model's context.",
  max_turn_requests: "Gemini CLI stopped the model, for repeating itself or taking too many turns.",
  refusal: "The model refused to go on.",
};

// The CLI reports a reply that was cut at the model's 65,536 tokens as a plain success.
const NEARLY_ALL_OUTPUT_TOKENS = 65_500;
// The model's own thoughts start with "**", so it cannot forge this.
const RETRY = /^\[Retry (\d+)\/\d+\] (.*)\. Retrying in/s;
// The CLI's model router got a reply that it could not read, and will fall back to its default.
const HARMLESS_RETRY = "INVALID_CONTENT";

/** Follows the updates of one prompt into a reply. A round is one message from the model. */
export class CliAnswer extends AnswerText {
  readonly notices: string[] = [];
  finishedRounds = 0;
  hasCalls = false;
  readonly #cli: Cli;
  readonly #turn: Turn;
  /** The latest text belongs to a round that has not finished. */
  #isMidRound = false;
  /** The CLI reports its usage only at the end, and this is the least that it will be. */
  #contextTokens = 0;
  #conversation: string | undefined;

  constructor(cli: Cli, turn: Turn) {
    super(turn.onEvent, cli.limits.answerChars);
    this.#cli = cli;
    this.#turn = turn;
  }

  belongsTo(conversation: string): void {
    this.#conversation = conversation;
    this.#turn.onEvent({ type: "conversation", id: conversation });
  }

  /** Gives an error if the turn should be stopped. */
  take(update: SessionUpdate): GravlockError | undefined {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (update.content.type === "text") this.#say(update.content.text, update._meta?.reset === true);
        return undefined;
      case "agent_thought_chunk":
        return update.content.type === "text" ? this.#think(update.content.text) : undefined;
      case "tool_call":
        return this.#call(update.toolCallId, update.title);
      case "usage_update":
        this.finishedRounds++;
        this.#contextTokens = update.used;
        this.#isMidRound = false;
        return undefined;
      default:
        return undefined;
    }
  }

  /** The reply, given the CLI's response. That counts the tokens of all rounds, so pass the last one's if there were more. */
  finish(response: unknown, lastOutputTokens: number | undefined): Reply {
    const {
      stopReason,
      usage: tokens,
      _meta,
    } = responseSchema.safeParse(response).data ?? { stopReason: "unreadable" };
    if (stopReason === "max_tokens" && this.finishedRounds === 0) {
      const reason = "Gemini CLI did not send the message, as it would overflow the model's context.";
      throw new GravlockError("too_large", reason, "Attach less, or start a new conversation.");
    }
    if (stopReason !== "end_turn" && !EARLY_STOPS[stopReason]) {
      const reason = `Gemini CLI did not finish the turn: its result was "${stopReason}".`;
      throw new GravlockError("bad_reply", reason, "Try again.");
    }
    const usage = tokens && { input: tokens.inputTokens, output: tokens.outputTokens + tokens.thoughtTokens };
    // When its last try at a stream breaks off too, the CLI ends the turn as if nothing had happened.
    const isBroken = this.#isMidRound && (this.finishedRounds > 0 || usage?.input === 0);
    const stop = EARLY_STOPS[stopReason] ?? (isBroken ? "The model's stream broke off." : undefined);
    const partial = atOutputLimit(lastOutputTokens ?? usage?.output ?? 0) ?? stop;
    const reply = this.#reply(stopReason === "end_turn" ? "completed" : stopReason, partial);
    // Later rounds are listed under the name that was asked for, which may be an alias.
    return { ...reply, model: _meta?.quota.model_usage[0]?.model, usage };
  }

  /** The reply of a turn that was stopped because its answer is full. */
  cutShort(): Reply {
    return this.#reply("cancelled", undefined);
  }

  #reply(agentStatus: string, whyPartial: string | undefined): Reply {
    const { text, notices } = this;
    const partial = this.isFull ? cutAtLimit(this.#cli.limits.answerChars) : whyPartial;
    if (text.trim() === "" && this.#turn.access.kind !== "edit") {
      const reason = ["Gemini CLI finished without an answer.", partial].join(" ").trim();
      throw new GravlockError("empty_answer", reason, "Try again, or reword the request.");
    }
    const untold = { model: undefined, interaction: undefined, usage: undefined };
    return { ...untold, text, partial, conversation: this.#conversation, agentStatus, notices };
  }

  #say(text: string, isRepeat: boolean): void {
    // An earlier round's text was narration. This is the only sign of a call to a tool that the CLI lacks.
    if (isRepeat || !this.#isMidRound) this.reset();
    this.#isMidRound = true;
    this.add(text);
  }

  #think(text: string): GravlockError | undefined {
    const [, attempt, cause] = RETRY.exec(text) ?? [];
    const isRetry = cause !== undefined && cause !== HARMLESS_RETRY;
    if (isRetry && Number(attempt) > this.#cli.limits.retries) {
      return failureOf(`${cause} on attempt ${attempt}`, undefined, this.#cli.system.host.now());
    }
    this.#turn.onEvent({ type: "status", message: isRetry ? `Trying again after ${cause}` : "Thinking" });
    return undefined;
  }

  #call(id: string, title: string): GravlockError | undefined {
    this.hasCalls = true;
    this.reset();
    const [, name] = /^([\w-]+?)__/.exec(id) ?? [];
    if (name && !isGateTool(name)) return policyIgnored(name);
    this.#turn.onEvent({ type: "status", message: name ? plainName(name) : title });
    try {
      this.#turn.allowance.requireSome(this.#contextTokens);
      return undefined;
    } catch (error) {
      return toGravlockError(error);
    }
  }
}

function atOutputLimit(tokens: number): string | undefined {
  if (tokens < NEARLY_ALL_OUTPUT_TOKENS) return undefined;
  return `The model reached its output limit, at ${count(tokens, "token")}.`;
}
