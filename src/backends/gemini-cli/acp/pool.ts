import { unlessAborted } from "../../../core/abort.ts";
import { cancelled } from "../../../core/errors.ts";
import type { Cli } from "../launch.ts";
import type { AcpProcess } from "./process.ts";
import { startAcp } from "./start.ts";

/** One call's use of a process. */
export interface Lease {
  process: AcpProcess;
  /** Whether ending the process would disturb no other call. */
  isAlone(): boolean;
  /** Counts a session, and the bytes that it added to the process. */
  spend(bytes: number): void;
  release(): Promise<void>;
}

interface Member {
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
  readonly #members = new Set<Member>();
  #current: Member | undefined;

  constructor(cli: Cli) {
    this.#cli = cli;
  }

  lease(signal: AbortSignal): Promise<Lease> {
    if (this.#current?.started?.isRunning === false) this.#current = undefined;
    this.#current ??= this.#start();
    return this.#lease(this.#current, signal);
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

  #start(): Member {
    const life = new AbortController();
    const starting = startAcp(this.#cli, life.signal);
    const member: Member = { starting, life, users: 0, sessions: 0, bytes: 0 };
    this.#members.add(member);
    starting.then(
      (process) => Object.assign(member, { started: process }),
      () => this.#end(member),
    );
    return member;
  }

  async #lease(member: Member, signal: AbortSignal): Promise<Lease> {
    clearTimeout(member.idleTimer);
    member.users++;
    const process = await unlessAborted(member.starting, signal).catch(async (error) => {
      if (--member.users === 0) await this.#end(member);
      throw error;
    });
    return {
      process,
      isAlone: () => member.users === 1,
      spend: (bytes) => this.#spend(member, bytes),
      release: () => this.#release(member),
    };
  }

  #spend(member: Member, bytes: number): void {
    const { limits, keepWarm } = this.#cli;
    member.sessions++;
    member.bytes += bytes;
    const isSpent = member.sessions >= limits.sessionsPerProcess || member.bytes >= limits.bytesPerProcess;
    if (!isSpent || member !== this.#current) return;
    this.#current = keepWarm ? this.#start() : undefined;
    if (this.#current) this.#endWhenIdle(this.#current);
  }

  async #release(member: Member): Promise<void> {
    if (--member.users > 0) return;
    if (member === this.#current && member.started?.isRunning) this.#endWhenIdle(member);
    else await this.#end(member);
  }

  #endWhenIdle(member: Member): void {
    member.idleTimer = setTimeout(() => this.#end(member), this.#cli.limits.idleMs).unref();
  }

  async #end(member: Member): Promise<void> {
    if (member === this.#current) this.#current = undefined;
    clearTimeout(member.idleTimer);
    member.life.abort(cancelled());
    await member.starting.then((process) => process.stop()).catch(() => {});
    this.#members.delete(member);
  }
}
