import { setTimeout as sleep } from "node:timers/promises";
import type { TurnEvent } from "../backends/backend.ts";
import { unlessAborted } from "../core/abort.ts";
import { randomId } from "../core/digest.ts";
import type { GravlockError } from "../core/errors.ts";
import { count, duration } from "../core/wording.ts";
import type { StoredRun } from "../ledger/ledger.ts";
import type { Paged } from "../present/pages.ts";

/** A run of this server's, which can outlast the request that started it. */
export class Job {
  readonly id = randomId();
  readonly workspace: string | undefined;
  /** Never rejects: a failure is a reply too. */
  readonly reply: Promise<Paged>;
  /** How its run ended, which a cancel that came too late does not change. */
  status: StoredRun["status"] = "running";
  readonly #stop = new AbortController();
  readonly #startedAt = Date.now();
  #doing = "Preparing";
  #chars = 0;

  constructor(workspace: string | undefined, work: (job: Job) => Promise<Paged>) {
    this.workspace = workspace;
    this.reply = work(this);
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  observe(event: TurnEvent): void {
    if (event.type === "status") this.#doing = event.message;
    if (event.type === "reset") this.#chars = 0;
    if (event.type !== "text") return;
    this.#chars += event.delta.length;
    this.#doing = `Receiving the answer, ${count(this.#chars, "character")} so far`;
  }

  /** What it is doing, and for how long it has run. */
  describe(): string {
    return `${this.#doing} (${duration(Date.now() - this.#startedAt)})`;
  }

  /** The reply, or `undefined` if it takes longer than `ms`. 0 waits to the end. */
  async wait(ms: number, signal: AbortSignal): Promise<Paged | undefined> {
    const done = new AbortController();
    const limit = ms > 0 ? [sleep(ms, undefined, { signal: done.signal })] : [];
    try {
      return await unlessAborted(Promise.race([this.reply, ...limit]), signal);
    } finally {
      done.abort();
    }
  }

  /** Resolves once its processes are gone and its end is on record. */
  stop(reason: GravlockError): Promise<Paged> {
    this.#stop.abort(reason);
    return this.reply;
  }
}
