import type { ToolResult } from "../../backends/backend.ts";
import type { CallHandler, LeaseEnd } from "../../backends/gemini-api/worker/session.ts";
import type { WorkerCall } from "../../backends/gemini-api/worker/wire.ts";
import { onAbort } from "../../core/abort.ts";
import { type GravlockError, toGravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import { emptyReport, type Report } from "../../runs/report.ts";
import { Run } from "../../runs/run.ts";
import {
  answerCall,
  concludeInteraction,
  type OpenInteraction,
  openInteraction,
} from "./open-interaction.ts";
import type { Worker } from "./request.ts";

const TRANSIENT: readonly GravlockError["code"][] = ["ledger_unavailable", "interrupted", "cancelled"];

/** One interaction's run on this worker, from its lease to its verdict. */
export class InteractionRun implements CallHandler {
  readonly leaving: AbortSignal;
  readonly #worker: Worker;
  readonly #interaction: string;
  readonly #stop = new AbortController();
  readonly #run: Run;
  readonly #open: Promise<OpenInteraction>;
  #inHand: Promise<unknown>;

  /** It starts once `after` has settled, since it may build on that run's change. */
  constructor(worker: Worker, interaction: string, after?: Promise<void>) {
    this.leaving = worker.stop;
    this.#worker = worker;
    this.#interaction = interaction;
    this.#run = new Run(worker.services, {
      kind: "worker",
      workspace: worker.workspace,
      signal: this.#stop.signal,
    });
    this.#run.atEnd(onAbort(worker.halt, () => this.#stop.abort(worker.halt.reason)));
    this.#open = this.#setUp(after);
    this.#inHand = this.#open.catch(() => {});
  }

  answer(call: WorkerCall): Promise<ToolResult> {
    const answer = this.#open.then((open) => {
      // The gate would put a refusal on record, and the next worker would repeat that in place of the call.
      this.#stop.signal.throwIfAborted();
      return answerCall(open, call);
    });
    this.#inHand = answer.catch(() => {});
    return answer;
  }

  notify(notice: string): void {
    this.#run.notify(notice);
  }

  /** Whether this run can take a new lease, which it cannot once another worker has had the interaction. */
  async continues(interaction: string): Promise<boolean> {
    if (interaction !== this.#interaction) return false;
    return this.#open
      .then(({ ownership }) => ownership.note())
      .then(
        () => true,
        () => false,
      );
  }

  /** Gives the verdict. Rejects only for a fault that would stop every later run too, such as a broken policy. */
  async finish(leaseEnd: LeaseEnd): Promise<void> {
    if (leaseEnd.error) this.#stop.abort(leaseEnd.error);
    await this.#inHand;
    const run = this.#run;
    const open = await this.#open.catch(toGravlockError);
    const { report, error } =
      open instanceof Error
        ? this.#failed(open, leaseEnd)
        : await concludeInteraction(open, leaseEnd).catch((thrown) =>
            this.#failed(toGravlockError(thrown), leaseEnd),
          );
    await run.end(error);
    this.#worker.onVerdict({ interaction: this.#interaction, ...report, notices: run.notices });
    if (open instanceof Error && !TRANSIENT.includes(open.code) && open !== run.signal.reason) throw open;
  }

  async #setUp(after: Promise<void> | undefined): Promise<OpenInteraction> {
    await after;
    await this.#run.start();
    this.#worker.onStatus(`Interaction ${excerpt(this.#interaction, 200)} is run ${this.#run.id}.`);
    return openInteraction(this.#run, this.#worker, this.#interaction);
  }

  #failed(error: GravlockError, { agentStatus }: LeaseEnd): { report: Report; error: GravlockError } {
    const report = {
      ...emptyReport(error),
      run: this.#run.id,
      agentStatus: agentStatus ?? null,
      notices: [],
    };
    this.#run.conclude({ agentStatus, delivery: report.delivery ?? undefined });
    return { report, error };
  }
}
