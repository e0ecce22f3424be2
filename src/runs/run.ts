import type { TurnEvent } from "../backends/backend.ts";
import { onAbort } from "../core/abort.ts";
import { randomId } from "../core/digest.ts";
import { cancelled, type ErrorCode, GravlockError, toGravlockError } from "../core/errors.ts";
import type { Usage } from "../core/runtime.ts";
import { excerpt } from "../core/wording.ts";
import type { Ledger, RunEnd, RunFacts } from "../ledger/ledger.ts";
import { CheckIn, MAX_NOTED_CHARS } from "./check-in.ts";
import type { Services } from "./services.ts";

export interface RunOptions {
  /** The task's name. */
  kind: string;
  workspace: string | undefined;
  /** The folders that the caller could have chosen instead, whose rules hold all the same. */
  roots?: readonly string[];
  id?: string;
  /** What the user asked, for the record. */
  prompt?: string;
  /** Its reason, if that is a `GravlockError`, becomes the run's error. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
}

/** How a run came out, with all that the caller must be told either way. */
export type Ending<T> = Outcome<T> & { run: string; session: string | undefined; notices: string[] };
type Outcome<T> = { result: T; error?: undefined } | { error: GravlockError };

const STOPPED: Partial<Record<ErrorCode, RunEnd["status"]>> = {
  cancelled: "cancelled",
  interrupted: "interrupted",
};

/** Does `work` as one recorded run. `keep` gives the form in which its ending is stored. Never rejects. */
export async function perform<T>(
  services: Services,
  options: RunOptions & { keep?(ending: Ending<T>): string },
  work: (run: Run) => Promise<T>,
): Promise<Ending<T>> {
  const run = new Run(services, options);
  let outcome: Outcome<T>;
  try {
    await run.start();
    outcome = { result: await work(run) };
  } catch (error) {
    outcome = { error: toGravlockError(error) };
  }
  // Made twice, since ending the run can add notices of its own.
  const ending = () => ({ run: run.id, session: run.session, notices: run.notices, ...outcome });
  await run.end(outcome.error, options.keep?.(ending()));
  return ending();
}

/** One task from start to end: its id, its signal, its notices and its row in the ledger. */
export class Run {
  readonly id: string;
  readonly services: Services;
  readonly workspace: string | undefined;
  readonly roots: readonly string[] | undefined;
  /** The ignored or hidden files that its model may see all the same, such as those that the user attached. */
  readonly opened = new Set<string>();
  readonly #options: RunOptions;
  readonly #stop = new AbortController();
  readonly #notices = new Set<string>();
  readonly #cleanups: ((end: RunEnd) => unknown)[] = [];
  readonly #checkIn = new CheckIn();
  /** Where the run is on record, or why it is not. */
  #record: Ledger | GravlockError | undefined;
  #facts: Omit<RunEnd, "status"> = {};
  #calls = 0;

  constructor(services: Services, options: RunOptions) {
    this.id = options.id ?? randomId();
    this.services = services;
    this.workspace = options.workspace;
    this.roots = options.roots;
    this.#options = options;
    const { signal } = options;
    const stop = () =>
      this.#stop.abort(signal?.reason instanceof GravlockError ? signal.reason : cancelled());
    this.atEnd(onAbort(signal, stop));
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  get session(): string | undefined {
    return this.#facts.session;
  }

  /** All of the run's turns together. */
  get usage(): Usage | undefined {
    return this.#facts.usage;
  }

  get notices(): string[] {
    return [...this.#notices];
  }

  /** Unset when the run is not on record, which only a plain question may go on with. */
  get ledger(): Ledger | undefined {
    return this.#record instanceof GravlockError ? undefined : this.#record;
  }

  /** The ledger, for work that must not happen unrecorded. */
  requireLedger(): Ledger {
    if (this.ledger) return this.ledger;
    throw this.#record ?? new Error("The run has not started");
  }

  /** Records the run in the process's ledger, or in `own`. */
  async start(own?: Ledger): Promise<void> {
    const { kind, prompt, workspace = null } = this.#options;
    this.notify(...this.services.firstTime(...this.services.settings.notices));
    try {
      const ledger = own ?? (await this.services.ledger());
      const content: Record<string, string> = prompt ? { prompt: excerpt(prompt, MAX_NOTED_CHARS) } : {};
      await ledger.runs.start({ id: this.id, kind, workspace }, content);
      this.#record = ledger;
      this.#checkIn.start(ledger, this.id, () => this.#stop.abort(cancelled()));
    } catch (error) {
      this.#record = toGravlockError(error);
    }
  }

  notify(...notices: (string | undefined)[]): void {
    for (const notice of notices) if (notice) this.#notices.add(notice);
  }

  emit(event: TurnEvent): void {
    this.#checkIn.observe(event);
    this.#options.onEvent?.(event);
  }

  /** Says what is happening, for progress. */
  status(message: string): void {
    this.emit({ type: "status", message });
  }

  /** Notes facts now, so that they outlive a crash. They are written again at the end in any case. */
  async learn(facts: RunFacts): Promise<void> {
    this.conclude(facts);
    await this.ledger?.runs.update(this.id, facts).catch(() => {});
  }

  /** Notes facts for the run's last record. */
  conclude(facts: Omit<RunEnd, "status">): void {
    this.#facts = { ...this.#facts, ...facts };
  }

  /** Numbers the run's tool calls, across all of its gates. */
  nextCall(): number {
    return ++this.#calls;
  }

  spend(usage: Usage | undefined): void {
    if (!usage) return;
    const { input = 0, output = 0 } = this.#facts.usage ?? {};
    this.conclude({ usage: { input: input + usage.input, output: output + usage.output } });
  }

  /** Has `cleanup` called when the run ends, however it ends, last first. */
  atEnd(cleanup: (end: RunEnd) => unknown): void {
    this.#cleanups.unshift(cleanup);
  }

  async end(error?: GravlockError, result?: string): Promise<void> {
    if (error) this.conclude({ code: error.code, reason: error.reason });
    const { code } = this.#facts;
    const end: RunEnd = { ...this.#facts, status: code ? (STOPPED[code] ?? "error") : "done" };
    this.#checkIn.stop();
    await this.#cleanUp(end);
    try {
      await this.requireLedger().runs.finish(this.id, end, result);
    } catch (failure) {
      const isKnown = error?.code === "ledger_unavailable";
      if (!isKnown) this.notify(`This run is not on record. ${toGravlockError(failure).message}`);
    }
  }

  async #cleanUp(end: RunEnd): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0)) {
      try {
        await cleanup(end);
      } catch (failure) {
        this.notify(`Cleaning up failed: ${toGravlockError(failure).reason}`);
      }
    }
  }
}
