import { setTimeout as sleep } from "node:timers/promises";
import type { TurnEvent } from "../backends/backend.ts";
import { unlessAborted } from "../core/abort.ts";
import { randomId } from "../core/digest.ts";
import { GravlockError } from "../core/errors.ts";
import { count, duration } from "../core/wording.ts";
import type { StoredRun } from "../ledger/ledger.ts";
import type { Paged } from "../present/pages.ts";

/** Finished jobs are in the ledger. The last few stay here too, for quick paging and for when it is down. */
const MAX_KEPT_JOBS = 32;
const MAX_KEPT_CHARS = 20_000_000;

/** The jobs of one process. They end with it, since detached ones become orphans. */
export class Jobs {
  readonly #running = new Set<Job>();
  readonly #kept = new Map<Job, number>();

  start(workspace: string | undefined, work: (job: Job) => Promise<Paged>): Job {
    const job = new Job(workspace, work);
    this.#running.add(job);
    void job.reply.then((reply) => {
      this.#running.delete(job);
      this.#keep(
        job,
        reply.pages.reduce((sum, page) => sum + page.length, 0),
      );
    });
    return job;
  }

  /** Those whose id starts like this. */
  find(idPrefix: string): Job[] {
    return [...this.#running, ...this.#kept.keys()].filter((job) => job.id.startsWith(idPrefix));
  }

  isRunning(job: Job): boolean {
    return this.#running.has(job);
  }

  async interruptAll(): Promise<void> {
    await Promise.all([...this.#running].map((job) => job.stop(interrupted())));
  }

  #keep(job: Job, chars: number): void {
    this.#kept.set(job, chars);
    let total = [...this.#kept.values()].reduce((sum, one) => sum + one, 0);
    for (const [oldest, size] of this.#kept) {
      if (oldest === job || (this.#kept.size <= MAX_KEPT_JOBS && total <= MAX_KEPT_CHARS)) return;
      this.#kept.delete(oldest);
      total -= size;
    }
  }
}

/** A run that can outlast the request that started it. */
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

export function interrupted(partialText?: string): GravlockError {
  const reason = "The run was interrupted: the gravlock process that had it ended first.";
  return new GravlockError("interrupted", reason, "Ask again, or continue its session if it has one.", {
    partialText,
  });
}
