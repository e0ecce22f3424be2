import type { ToolCall } from "../core/actions.ts";
import { toGravlockError } from "../core/errors.ts";
import type { Content, EventBody, NewEvent } from "../ledger/ledger.ts";
import type { GateScope } from "./scope.ts";

/** Writes a run's events, and knows whether any was lost. */
export class Recorder {
  readonly #scope: GateScope;
  readonly #holdsResults: boolean;
  #held: NewEvent | undefined;
  #isComplete = true;

  /** With `holdsResults`, a result waits to share a write with the next event, or until `flush`. */
  constructor(scope: GateScope, holdsResults = false) {
    this.#scope = scope;
    this.#holdsResults = holdsResults;
  }

  /** Set once an event was lost. */
  get gap(): string | undefined {
    return this.#isComplete ? undefined : "part of the run is not on record";
  }

  /** For what is about to happen. If this rejects, it must not. */
  async before(body: EventBody, content: Content): Promise<void> {
    await this.#scope.ledger.events.append(this.#scope.run, body, content, this.#held);
    this.#held = undefined;
  }

  /** For what has happened, and stands whether or not it can be recorded. */
  async after(body: EventBody, content: Content): Promise<void> {
    if (this.#holdsResults && body.type === "result" && !this.#held) this.#held = { body, content };
    else await this.attempt(() => this.before(body, content));
  }

  async flush(): Promise<void> {
    const held = this.#held;
    this.#held = undefined;
    if (held) await this.attempt(() => this.before(held.body, held.content));
  }

  async attempt(write: () => Promise<void>): Promise<void> {
    try {
      await write();
    } catch (error) {
      this.#isComplete = false;
      this.#scope.notify(`Part of this run is not on record. ${toGravlockError(error).message}`);
    }
  }
}

/** A call as text. A library's caller can pass anything, so this cannot count on it being JSON. */
export function rawText(call: ToolCall): string {
  try {
    return JSON.stringify(call);
  } catch {
    return JSON.stringify({ id: call.id, name: call.name, args: "[not JSON]" });
  }
}
