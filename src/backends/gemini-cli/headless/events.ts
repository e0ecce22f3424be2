import type { ToolCall } from "../../../core/actions.ts";
import { GravlockError } from "../../../core/errors.ts";
import type { GeminiEvent } from "../../../formats/gemini-events.ts";
import type { Turn } from "../../backend.ts";
import type { Answer } from "../answer.ts";
import { START_ANEW } from "../failures.ts";
import { observe } from "../observe.ts";
import { isGateTool, plainName, policyIgnored } from "../policy.ts";

export interface Run {
  turn: Turn;
  answer: Answer;
  /** The address of its tools. */
  gate: string | undefined;
  policyFlag: string | undefined;
  /** The id of the session to go on from. */
  resumed: string | undefined;
}

/** Follows the events of one headless run into an answer. */
export class Events {
  sessionId: string | undefined;
  result: Extract<GeminiEvent, { type: "result" }> | undefined;
  /** The last thing that the CLI said had gone wrong. It may still call the run a success. */
  problem: string | undefined;
  readonly #run: Run;
  readonly #folder: string;
  readonly #calls = new Map<string, ToolCall>();

  constructor(run: Run, folder: string) {
    this.#run = run;
    this.#folder = folder;
  }

  /** Rejects if the run should be stopped. */
  async take(event: GeminiEvent): Promise<void> {
    const { answer } = this.#run;
    switch (event.type) {
      case "init":
        return this.#begin(event.session_id);
      case "message":
        if (event.role === "assistant") answer.add(event.content);
        return;
      case "tool_use":
        this.#calls.set(event.tool_id, { id: event.tool_id, name: event.tool_name, args: event.parameters });
        answer.reset();
        return answer.status(plainName(event.tool_name));
      case "tool_result":
        return this.#settle(event);
      case "error":
        this.problem = event.message;
        return;
      case "result":
        this.result = event;
    }
  }

  #begin(id: string): void {
    const { resumed, answer } = this.#run;
    if (resumed && id !== resumed) {
      const reason = "Gemini CLI began a new conversation in place of the one that was asked for.";
      throw new GravlockError("unknown_session", reason, START_ANEW);
    }
    this.sessionId = id;
    answer.belongsTo({ id, folder: this.#folder });
  }

  async #settle({ tool_id, status, error }: Extract<GeminiEvent, { type: "tool_result" }>): Promise<void> {
    const call = this.#calls.get(tool_id);
    if (!call) return;
    const { turn } = this.#run;
    const failure = error?.message ?? (status === "success" ? undefined : status);
    await observe(turn.access, call, failure);
    if (!failure && !isGateTool(call.name)) throw policyIgnored(call.name);
  }
}
