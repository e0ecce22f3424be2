import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { GravlockError } from "../../../core/errors.ts";
import type { Answer } from "../answer.ts";
import { failureOf } from "../failures.ts";
import type { Cli } from "../launch.ts";
import { isGateTool, plainName, policyIgnored } from "../policy.ts";

// The model's own thoughts start with "**", so it cannot forge this.
const RETRY = /^\[Retry (\d+)\/\d+\] (.*)\. Retrying in/s;
// The CLI's model router got a reply that it could not read, and will fall back to its default.
const HARMLESS_RETRY = "INVALID_CONTENT";

/** Follows the updates of one prompt into an answer. A round is one message from the model. */
export class Updates {
  finishedRounds = 0;
  hasCalls = false;
  /** The latest text belongs to a round that has not finished. */
  isMidRound = false;
  readonly #cli: Cli;
  readonly #answer: Answer;

  constructor(cli: Cli, answer: Answer) {
    this.#cli = cli;
    this.#answer = answer;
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
        this.isMidRound = false;
        return undefined;
      default:
        return undefined;
    }
  }

  #say(text: string, isRepeat: boolean): void {
    // An earlier round's text was narration. This is the only sign of a call to a tool that the CLI lacks.
    if (isRepeat || !this.isMidRound) this.#answer.reset();
    this.isMidRound = true;
    this.#answer.add(text);
  }

  #think(text: string): GravlockError | undefined {
    const [, attempt, cause] = RETRY.exec(text) ?? [];
    if (cause === undefined || cause === HARMLESS_RETRY) {
      this.#answer.status("Thinking");
      return undefined;
    }
    if (Number(attempt) > this.#cli.limits.retries) {
      return failureOf(`${cause} on attempt ${attempt}`, undefined, this.#cli.system.host.now());
    }
    this.#answer.status(`Trying again after ${cause}`);
    return undefined;
  }

  #call(id: string, title: string): GravlockError | undefined {
    this.hasCalls = true;
    this.#answer.reset();
    const [, name] = /^([\w-]+?)__/.exec(id) ?? [];
    if (name && !isGateTool(name)) return policyIgnored(name);
    this.#answer.status(name ? plainName(name) : title);
    return undefined;
  }
}
