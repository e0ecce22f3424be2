import type { ToolCall } from "../../core/actions.ts";
import { some } from "../../core/wording.ts";
import {
  callsOf,
  type InteractionCall,
  type InteractionStep,
  isCall,
  toolNameOf,
} from "../../formats/interaction.ts";
import type { Access, Toolbox, ToolResult } from "../backend.ts";

// Google answers 500 to a function that has the name of one of the agent's own tools.
export const PREFIX = "local_";

const NO_TOOLS: ToolResult = {
  isError: true,
  result: { error: "No functions are on offer. Answer in text." },
};

export function withoutPrefix(name: string): string {
  return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : name;
}

export function runsAtGoogle(step: InteractionStep): boolean {
  return isCall(step) && !toolNameOf(step).startsWith(PREFIX);
}

/** The tool calls of one turn. Each goes to the toolbox once: to be handled, or to be recorded as Google's. */
export class TurnCalls {
  /** The names of calls that succeeded, by who ran them. */
  readonly ran = { here: new Set<string>(), atGoogle: new Set<string>() };
  readonly #tools: Toolbox | undefined;
  readonly #builtIns: readonly string[];
  readonly #seen = new Set<string>();
  readonly #dropped = new Set<string>();

  /** `builtIns` are the functions that Google runs itself, whether or not it shows their results. */
  constructor(access: Access, builtIns: readonly string[] = []) {
    this.#builtIns = builtIns;
    this.#tools = access.kind === "none" ? undefined : access.tools;
  }

  get declarations(): Record<string, unknown>[] {
    return (this.#tools?.declarations ?? []).map(({ name, description, parameters }) => ({
      type: "function",
      name: `${PREFIX}${name}`,
      description,
      parameters,
    }));
  }

  get notices(): string[] {
    if (this.#dropped.size === 0) return [];
    return [`The model called ${some([...this.#dropped])}, which could not be run in this turn.`];
  }

  /** Goes through the calls in order, and gives the results that Google is waiting for. */
  async answer(steps: readonly InteractionStep[], signal: AbortSignal): Promise<InteractionStep[]> {
    const results: InteractionStep[] = [];
    for (const found of this.#unseen(steps)) {
      signal.throwIfAborted();
      this.#markSeen(found.call);
      const isOurs = found.isFunction && !found.answered && !this.#builtIns.includes(found.call.name);
      if (isOurs) results.push(await this.#handle(found.call));
      else await this.#observe(found);
    }
    return results;
  }

  /** Records what Google ran in an interaction that will get no results. */
  async close(steps: readonly InteractionStep[]): Promise<void> {
    for (const found of this.#unseen(steps)) {
      this.#markSeen(found.call);
      if (found.call.name.startsWith(PREFIX)) this.#dropped.add(withoutPrefix(found.call.name));
      else await this.#observe(found);
    }
  }

  async #handle(call: ToolCall): Promise<InteractionStep> {
    const name = withoutPrefix(call.name);
    if (!this.#tools) this.#dropped.add(name);
    const { isError, result } = (await this.#tools?.handle({ ...call, name })) ?? NO_TOOLS;
    if (!isError) this.ran.here.add(name);
    return { type: "function_result", name: call.name, call_id: call.id, result, is_error: isError };
  }

  async #observe({ call, answered, error }: InteractionCall): Promise<void> {
    const problem = answered ? error : "Google reported no result for this call.";
    if (problem === undefined) this.ran.atGoogle.add(call.name);
    await this.#tools?.observe(call, problem === undefined ? undefined : { error: problem });
  }

  #unseen(steps: readonly InteractionStep[]): InteractionCall[] {
    // A call that the output cap cut off comes again, whole, so the last with each id counts.
    const byId = new Map(callsOf(steps).map((found) => [keyOf(found.call), found]));
    return [...byId].filter(([key]) => !this.#seen.has(key)).map(([, found]) => found);
  }

  #markSeen(call: ToolCall): void {
    this.#seen.add(keyOf(call));
  }
}

function keyOf(call: ToolCall): string {
  return call.id ?? JSON.stringify(call);
}
