import { setTimeout as sleep } from "node:timers/promises";
import type { Lease } from "../../backends/gemini-api/worker/lease-queue.ts";
import { FinalRefusal, type LeaseQueue } from "../../backends/gemini-api/worker/lease-queue.ts";
import { toGravlockError } from "../../core/errors.ts";
import { duration } from "../../core/wording.ts";
import type { Worker } from "./request.ts";

const MAX_DOUBLINGS = 4;

/** Asks for work as often as the server allows, and less often while that fails. */
export class Poller {
  readonly #queue: LeaseQueue;
  readonly #worker: Worker;
  #failures = 0;
  #dueAt = 0;

  constructor(queue: LeaseQueue, worker: Worker) {
    this.#queue = queue;
    this.#worker = worker;
  }

  /** Waits for a lease, but not past `until` or the order to stop. */
  async next(until: number): Promise<Lease | undefined> {
    const { stop: signal } = this.#worker;
    for (;;) {
      const waitMs = Math.max(Math.min(this.#dueAt, until) - performance.now(), 0);
      await sleep(waitMs, undefined, { signal }).catch(() => {});
      if (signal.aborted || until <= Math.max(this.#dueAt, performance.now())) return undefined;
      const lease = await this.#poll().catch((error) => this.#backOff(error));
      if (lease) return lease;
    }
  }

  holdOff(ms: number): void {
    this.#dueAt = performance.now() + Math.min(ms, this.#queue.timings.maxPollMs);
  }

  async #poll(): Promise<Lease | undefined> {
    const { services, environment, stop } = this.#worker;
    const { timings } = this.#queue;
    // Nothing may run unrecorded, so work is left to other workers while the ledger is down.
    await (await services.ledger()).values.get(environment);
    const { lease, backoffMs } = await this.#queue.take(stop);
    this.#failures = 0;
    this.holdOff(backoffMs ?? (lease ? timings.backoffMs : timings.pollMs));
    return lease;
  }

  #backOff(error: unknown): undefined {
    const { services, stop, onStatus } = this.#worker;
    if (stop.aborted) return;
    if (error instanceof FinalRefusal) throw error;
    const { reason, resetsAt } = toGravlockError(error);
    const askedMs = resetsAt ? resetsAt.getTime() - services.host.now().getTime() : 0;
    this.holdOff(
      Math.max(askedMs, this.#queue.timings.pollMs * 2 ** Math.min(this.#failures++, MAX_DOUBLINGS)),
    );
    onStatus(`${reason} Trying again in ${duration(this.#dueAt - performance.now())}.`);
  }
}
