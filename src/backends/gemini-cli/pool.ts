import { unlessAborted } from "../../core/abort.ts";
import { cancelled } from "../../core/errors.ts";
import type { Cli } from "./cli.ts";
import { type AcpProcess, startAcp } from "./process.ts";

/** One call's use of a process. */
export interface ProcessLease {
  process: AcpProcess;
  /** Whether ending the process would disturb no other call. */
  isAlone(): boolean;
  /** Ends the call, and counts its session with the bytes that it added to the process. */
  release(bytes: number): Promise<void>;
}

interface PoolMember {
  starting: Promise<AcpProcess>;
  started?: AcpProcess;
  life: AbortController;
  users: number;
  sessions: number;
  bytes: number;
  idleTimer?: NodeJS.Timeout;
}

/** Keeps one process for all calls to share, and replaces it before it grows. */
export class AcpPool {
  readonly #cli: Cli;
  readonly #members = new Set<PoolMember>();
  #current: PoolMember | undefined;
  #hasStarted = false;
  #models: string[] | undefined;

  constructor(cli: Cli) {
    this.#cli = cli;
  }

  async lease(signal: AbortSignal): Promise<ProcessLease> {
    const { member, process } = await this.#join(signal);
    return {
      process,
      isAlone: () => member.users === 1,
      release: (bytes) => {
        this.#models = process.models ?? this.#models;
        this.#spend(member, bytes);
        return this.#leave(member);
      },
    };
  }

  /** Rejects if the CLI cannot start. A start costs 1.5 s, so the process is kept for the turn that follows. */
  async checkStart(signal: AbortSignal): Promise<void> {
    if (!this.#hasStarted) await this.#leave((await this.#join(signal)).member);
  }

  /** Only a session lists them, and opening one calls no model. */
  async models(signal: AbortSignal): Promise<string[] | undefined> {
    if (this.#models) return this.#models;
    const lease = await this.lease(signal);
    await unlessAborted(lease.process.open(), signal).finally(() => lease.release(0));
    return this.#models;
  }

  /** Takes no more calls, and lets those under way finish. */
  async retire(): Promise<void> {
    const member = this.#current;
    this.#current = undefined;
    if (member?.users === 0) await this.#end(member);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#members].map((member) => this.#end(member)));
  }

  #start(): PoolMember {
    const life = new AbortController();
    const starting = startAcp(this.#cli, life.signal);
    const member: PoolMember = { starting, life, users: 0, sessions: 0, bytes: 0 };
    this.#members.add(member);
    starting.then(
      (process) => Object.assign(member, { started: process }),
      () => this.#end(member),
    );
    return member;
  }

  async #join(signal: AbortSignal): Promise<{ member: PoolMember; process: AcpProcess }> {
    if (this.#current?.started?.isRunning === false) this.#current = undefined;
    this.#current ??= this.#start();
    const member = this.#current;
    clearTimeout(member.idleTimer);
    member.users++;
    const process = await unlessAborted(member.starting, signal).catch(async (error) => {
      if (--member.users === 0) await this.#end(member);
      throw error;
    });
    this.#hasStarted = true;
    return { member, process };
  }

  #spend(member: PoolMember, bytes: number): void {
    const { limits, keepWarm } = this.#cli;
    member.sessions++;
    member.bytes += bytes;
    const isSpent = member.sessions >= limits.sessionsPerProcess || member.bytes >= limits.bytesPerProcess;
    if (!isSpent || member !== this.#current) return;
    this.#current = keepWarm ? this.#start() : undefined;
    if (this.#current) this.#endWhenIdle(this.#current);
  }

  async #leave(member: PoolMember): Promise<void> {
    if (--member.users > 0) return;
    if (member === this.#current && member.started?.isRunning) this.#endWhenIdle(member);
    else await this.#end(member);
  }

  #endWhenIdle(member: PoolMember): void {
    member.idleTimer = setTimeout(() => this.#end(member), this.#cli.limits.idleMs).unref();
  }

  async #end(member: PoolMember): Promise<void> {
    if (member === this.#current) this.#current = undefined;
    clearTimeout(member.idleTimer);
    member.life.abort(cancelled());
    await member.starting.then((process) => process.stop()).catch(() => {});
    this.#members.delete(member);
  }
}
