import { toGravlockError } from "../core/errors.ts";
import type { Content, EventBody, Ledger, NewEvent } from "../ledger/ledger.ts";

/** Writes a run's events, and knows whether any was lost. */
export class Recorder {
  readonly #ledger: Ledger;
  readonly #run: string;
  readonly #notify: (notice: string) => void;
  #waiting: NewEvent | undefined;
  #isComplete = true;

  constructor(ledger: Ledger, run: string, notify: (notice: string) => void) {
    this.#ledger = ledger;
    this.#run = run;
    this.#notify = notify;
  }

  /** Set once an event was lost. */
  get gap(): string | undefined {
    return this.#isComplete ? undefined : "part of the run is not on record";
  }

  /** For what is about to happen. If this rejects, it must not. */
  async before(body: EventBody, content: Content): Promise<void> {
    await this.#ledger.events.append(this.#run, body, content, this.#waiting);
    this.#waiting = undefined;
  }

  /**
   * For what has happened, and stands whether or not it can be recorded. One that `mayWait` is written with the
   * next event, or by `flush`.
   */
  async after(body: EventBody, content: Content, { mayWait = false } = {}): Promise<void> {
    if (mayWait && !this.#waiting) this.#waiting = { body, content };
    else await this.attempt(() => this.before(body, content));
  }

  async flush(): Promise<void> {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    if (waiting) await this.after(waiting.body, waiting.content);
  }

  async attempt(write: () => Promise<void>): Promise<void> {
    try {
      await write();
    } catch (error) {
      this.#isComplete = false;
      this.#notify(`Part of this run is not on record. ${toGravlockError(error).message}`);
    }
  }
}
