import { GravlockError } from "../core/errors.ts";
import type { Paged } from "../present/pages.ts";
import { Job } from "./job.ts";

/** Finished jobs are in the ledger. The last few stay here too, for quick paging and for when it is down. */
const MAX_KEPT_JOBS = 32;
const MAX_KEPT_CHARS = 20_000_000;

/** This server's jobs. */
export class Jobs {
  readonly #running = new Set<Job>();
  readonly #kept = new Map<Job, number>();

  start(workspace: string | undefined, work: (job: Job) => Promise<Paged>): Job {
    const job = new Job(workspace, work);
    this.#running.add(job);
    void job.reply.then(({ pages }) => {
      this.#running.delete(job);
      const chars = pages.reduce((sum, page) => sum + page.length, 0);
      this.#keep(job, chars);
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

export function interrupted(partialText?: string): GravlockError {
  const reason = "The run was interrupted: the gravlock process that had it ended first.";
  return new GravlockError("interrupted", reason, "Ask again, or continue its session if it has one.", {
    partialText,
  });
}
