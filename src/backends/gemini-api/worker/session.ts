import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../../core/abort.ts";
import { GravlockError, toGravlockError } from "../../../core/errors.ts";
import type { ToolResult } from "../../backend.ts";
import { CallQueue } from "./call-queue.ts";
import type { Lease } from "./lease-queue.ts";
import { FinalRefusal, type LeaseQueue } from "./lease-queue.ts";
import { LeaseSocket } from "./socket.ts";
import { CLOSE, connectFrame, DISCONNECT, type ServerEvent, type WorkerCall } from "./wire.ts";

const LOST = "The lease on the interaction was lost.";

export interface CallHandler {
  /** Gets one call at a time, and a redelivered one again. If it rejects, the call stays unanswered. */
  answer(call: WorkerCall): Promise<ToolResult>;
  notify(notice: string): void;
  /** Once it aborts, the call in hand is the last. */
  leaving: AbortSignal;
}

/** How a lease came to its end. Only after `ended` is the interaction known to be over. */
export interface LeaseEnd {
  kind: "ended" | "yielded" | "left";
  agentStatus?: string;
  error?: GravlockError;
}

/** Serves one lease, over as many sockets as it takes. Never rejects. */
export function serveLease(queue: LeaseQueue, lease: Lease, handler: CallHandler): Promise<LeaseEnd> {
  return new LeaseSession(queue, lease, handler).serve();
}

class LeaseSession {
  readonly #queue: LeaseQueue;
  readonly #handler: CallHandler;
  readonly #calls = new CallQueue();
  readonly #over = new AbortController();
  /** Gives up the lease when Google has been silent for as long as it lasts, since another worker may have it. */
  readonly #expiry: NodeJS.Timeout;
  #lease: Lease;
  #socket: LeaseSocket | undefined;
  #isConnected = false;
  #isWorking = false;
  #failures = 0;
  #lateYield: NodeJS.Timeout | undefined;
  #end: (leaseEnd: LeaseEnd) => void = () => {};

  constructor(queue: LeaseQueue, lease: Lease, handler: CallHandler) {
    this.#queue = queue;
    this.#lease = lease;
    this.#handler = handler;
    this.#expiry = setTimeout(() => this.#leave(LOST), queue.timings.leaseMs);
  }

  async serve(): Promise<LeaseEnd> {
    const ended = new Promise<LeaseEnd>((resolve) => {
      this.#end = (leaseEnd) => {
        this.#over.abort();
        resolve(leaseEnd);
      };
    });
    for (const loop of [this.#stayConnected(), this.#keepRenewing()])
      loop.catch((error) => this.#end({ kind: "left", error: toGravlockError(error) }));
    const forget = onAbort(this.#handler.leaving, () => void this.#work());
    const leaseEnd = await ended;
    forget();
    if (leaseEnd.kind !== "ended") this.#socket?.send(DISCONNECT);
    await this.#socket?.close(leaseEnd.kind === "left" ? CLOSE.leaving : CLOSE.ended);
    clearTimeout(this.#expiry);
    clearTimeout(this.#lateYield);
    return leaseEnd;
  }

  async #stayConnected(): Promise<void> {
    const { backoffMs, reconnects, leaseMs } = this.#queue.timings;
    for (;;) {
      const route = await this.#queue.routeFor(this.#lease);
      if (this.#over.signal.aborted) return;
      const openedAt = performance.now();
      this.#socket = new LeaseSocket(this.#queue, route, {
        greeting: connectFrame(this.#lease.interaction, this.#calls.nextOutput),
        onEvent: (event) => this.#over.signal.aborted || this.#handle(event),
        onAlive: () => this.#expiry.refresh(),
      });
      const fault = await this.#socket.closed;
      // A long command brings no new events, so a connection that lasted counts as progress too.
      if (this.#isConnected && performance.now() - openedAt > leaseMs) this.#failures = 0;
      this.#isConnected = false;
      clearTimeout(this.#lateYield);
      if (!fault) return this.#end({ kind: "ended" });
      if (fault instanceof FinalRefusal || this.#failures >= reconnects) throw fault;
      await sleep(backoffMs * 2 ** this.#failures++, undefined, { signal: this.#over.signal });
    }
  }

  async #keepRenewing(): Promise<void> {
    const { signal } = this.#over;
    for (;;) {
      await sleep(this.#queue.timings.heartbeatMs, undefined, { signal });
      try {
        const renewed = await this.#queue.renew(this.#lease, signal);
        if (!renewed) return this.#leave(LOST);
        this.#lease = renewed;
        this.#expiry.refresh();
      } catch (error) {
        // Heartbeats keep the lease too, so a renewal that failed in passing does no harm.
        if (error instanceof FinalRefusal) throw error;
      }
    }
  }

  #handle(event: ServerEvent): void {
    if (this.#calls.saw(event.seq)) this.#failures = 0;
    switch (event.type) {
      case "connected":
        this.#calls.reconnected(event.nextInput);
        this.#isConnected = true;
        this.#flush();
        break;
      case "call":
        clearTimeout(this.#lateYield);
        this.#isConnected = true;
        this.#calls.asked(event.call, event.seq);
        void this.#work();
        break;
      case "yield":
        this.#yield(event.nextInput);
        break;
      case "ended":
        this.#end({ kind: "ended", agentStatus: event.status, error: this.#errorOf(event) });
        break;
      case "error":
        this.#socket?.drop(this.#queue.explain(event.problem, event.status));
        break;
      case "reconnect":
        this.#failures = 0;
        this.#socket?.drop(new GravlockError("network", "Google asked for a new connection.", "Try again."));
        break;
      case "hook":
        this.#handler.notify("The agent asked for a hook, which this worker does not run.");
    }
  }

  async #work(): Promise<void> {
    if (this.#isWorking) return;
    this.#isWorking = true;
    const { leaving } = this.#handler;
    try {
      for (let call = this.#calls.nextCall; call; call = this.#calls.nextCall) {
        if (leaving.aborted || this.#over.signal.aborted) break;
        this.#calls.answered(call, await this.#handler.answer(call));
        if (!this.#over.signal.aborted) this.#flush();
      }
      if (leaving.aborted) this.#leave("The worker was stopped before the interaction ended.");
    } catch (error) {
      this.#end({ kind: "left", error: toGravlockError(error) });
    }
    this.#isWorking = false;
  }

  #flush(): void {
    this.#calls.flush((frame) => this.#isConnected && (this.#socket?.send(frame) ?? false));
  }

  /** A yield that crossed with an answer is stale, since the server will wake up. If it does not, it meant it. */
  #yield(nextInput: number | undefined): void {
    this.#calls.counted(nextInput);
    clearTimeout(this.#lateYield);
    if (this.#calls.isSettled) this.#end({ kind: "yielded" });
    else if (!this.#calls.nextCall)
      this.#lateYield = setTimeout(() => this.#end({ kind: "yielded" }), this.#queue.timings.leaseMs);
  }

  #leave(reason: string): void {
    const remedy = "The next worker to lease the interaction goes on with it.";
    this.#end({ kind: "left", error: new GravlockError("interrupted", reason, remedy) });
  }

  #errorOf({ status, message }: Extract<ServerEvent, { type: "ended" }>): GravlockError | undefined {
    const remedy = "Start another interaction if you still need it.";
    if (status === "completed") return undefined;
    if (status === "cancelled")
      return new GravlockError("cancelled", "The interaction was cancelled.", remedy);
    return new GravlockError("backend_failed", this.#queue.explain({ message }).reason, remedy);
  }
}
