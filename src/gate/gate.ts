import { Diffs } from "../changes/diffs.ts";
import { judgeChange } from "../changes/judge.ts";
import { shownDiff } from "../changes/shown-diff.ts";
import type { Check } from "../checks/check.ts";
import type { Checker } from "../checks/checker.ts";
import { type Evidence, type Verdict, verdictOn } from "../checks/verdict.ts";
import type { ToolCall } from "../core/actions.ts";
import type { FileChange, FileVersion } from "../core/change.ts";
import { type GravlockError, toGravlockError } from "../core/errors.ts";
import type { ChangeState } from "../ledger/ledger.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import { AgentPaths } from "./agent-paths.ts";
import { handleCall, observeCall, type Sighting } from "./calls.ts";
import { admitCheck, checkerFor, recordCheck } from "./check.ts";
import type { Desk } from "./desk.ts";
import { reportOn } from "./file-report.ts";
import { Dispatcher } from "./functions.ts";
import { draftPlace } from "./places/draft.ts";
import { LivePlace } from "./places/live.ts";
import type { Place } from "./places/place.ts";
import { type StagingOptions, stagedPlace } from "./places/staged.ts";
import type { Reading } from "./reading.ts";
import { Recorder } from "./record.ts";
import type { FileReport, Handled, Report } from "./report.ts";
import type { GateScope } from "./scope.ts";
import { Tally } from "./tally.ts";

export interface GateOptions extends StagingOptions {
  /**
   * `shadow` judges calls and performs none. `draft` reads the workspace and keeps edits in memory.
   * `stage` works on a disposable copy, and `live` on the workspace.
   */
  mode: "shadow" | "draft" | "stage" | "live";
  /** The agent's other names for the workspace, such as `/workspace`. */
  agentRoots?: readonly string[];
  functions?: Dispatcher;
  /** For a question: calls that cannot be read trouble no reviewer, since nothing is to be delivered. */
  isQuestion?: boolean;
  /** Calls come back to back and no agent is told their results, so each result can be written with the next intent. */
  isReplay?: boolean;
}

/** The run's change as it stands, and the verdict that it would get now. */
export interface Assessment extends Verdict {
  files: FileChange[];
  evidence: Evidence;
}

export interface Ending {
  agentStatus: string | null;
  check?: Check;
  /** Why the agent did not finish, if it says so. */
  unfinished?: string;
  /** What ended the run early. The change so far is still judged and stored. */
  error?: GravlockError;
  /** The edits that were never made good, where the caller knows that better than the calls show. */
  unmet?: readonly string[];
  /** Calls that could not be read in an earlier run of the same interaction, as its evidence names them. */
  incompatible?: readonly string[];
}

/** What a provider calls a run that it ended before the agent was done. */
const CUT_SHORT = /^(incomplete|failed|cancell?ed|budget_exceeded)$/i;

/** Every action that gravlock performs for an agent goes through one of these. It lasts for one run. */
export class Gate {
  readonly #desk: Desk;
  readonly #mode: GateOptions["mode"];
  readonly #diffs = new Diffs((path) => this.#desk.visibility.encodingOf(path));
  readonly #checkers = new Map<Check, Checker>();
  #last: Promise<unknown> = Promise.resolve();

  static async open(scope: GateScope, options: GateOptions): Promise<Gate> {
    if (options.mode === "stage") return new Gate(scope, options, await stagedPlace(scope, options));
    return new Gate(
      scope,
      options,
      options.mode === "live" ? new LivePlace(scope) : draftPlace(scope.workspace),
    );
  }

  private constructor(scope: GateScope, options: GateOptions, place: Place) {
    const { mode, agentRoots = [], functions = new Dispatcher([], () => false), isQuestion } = options;
    this.#mode = mode;
    this.#desk = {
      ...scope,
      place,
      functions,
      paths: new AgentPaths([place.root, scope.workspace, ...agentRoots]),
      recorder: new Recorder(scope, options.isReplay),
      tally: new Tally(),
      canHold: mode !== "live",
      isShadow: mode === "shadow",
      queuesPayloads: mode !== "shadow" && !isQuestion,
    };
  }

  /** Where the agent works: the stage, or else the workspace. */
  get folder(): string {
    return this.#desk.place.root;
  }

  /** The files on the stage, for an agent that cannot list them. */
  files(): string[] {
    return this.#desk.place.files?.() ?? [];
  }

  /** Judges and performs a call. A refusal is a result: this never rejects. */
  handle(call: ToolCall, reading: Reading): Promise<Handled> {
    return this.#inTurn(() => handleCall(call, reading, this.#desk));
  }

  observe(call: ToolCall, reading: Reading, seen: Sighting = {}): Promise<Handled> {
    return this.#inTurn(() => observeCall(call, reading, seen, this.#desk));
  }

  /** The run's change so far, not judged. Rejects if it cannot be kept, as when it is too large. */
  changes(): Promise<FileChange[]> {
    return this.#inTurn(() => this.#desk.place.changes());
  }

  /** What stands at a path for the agent now: in `draft` mode, with the edits so far. */
  versionAt(path: ConfinedPath): FileVersion | null {
    return this.#desk.place.versionAt(path);
  }

  /** Runs the check on the workspace as it is while the agent works, so that `assess` has less to wait for. */
  async checkAhead(check: Check): Promise<void> {
    (await this.#checkerOf(check)).runAhead();
  }

  /** Takes the real diff, judges it and runs the check. The agent can go on afterwards. */
  assess(ending: Ending): Promise<Assessment> {
    return this.#inTurn(async () => {
      const { place, policy, tally, recorder } = this.#desk;
      const { agentStatus, check, unmet = tally.evidence.unmet, incompatible = [] } = ending;
      let { error } = ending;
      await recorder.flush();
      const failed = (thrown: unknown) => {
        error ??= toGravlockError(thrown);
        return undefined;
      };
      const files = (await place.changes().catch(failed)) ?? [];
      const { denied, held } = await judgeChange(policy, files, this.#diffs);
      // A change that policy denies is not run, not even in the sandbox.
      const isWorthChecking =
        check && !error && files.length > 0 && denied.length === 0 && this.#mode !== "shadow";
      const judgement = isWorthChecking ? await this.#judge(check, files).catch(failed) : undefined;
      const status = CUT_SHORT.test(agentStatus ?? "") ? `its status is ${agentStatus}.` : undefined;
      const evidence: Evidence = {
        ...tally.evidence,
        incompatible: [...new Set([...incompatible, ...tally.evidence.incompatible])],
        unmet: [...new Set([...unmet, ...(place.dropped?.() ?? [])])],
        error,
        files: files.length,
        denied: denied.map(({ reason }) => reason),
        held: held.map(({ reason }) => reason),
        unfinished: ending.unfinished ?? status,
        check: judgement,
        gap: recorder.gap,
      };
      return { files, evidence, ...verdictOn(evidence) };
    });
  }

  /** Stores the change and gives the report. Pass the last assessment if nothing has happened since. */
  async conclude(
    ending: Ending,
    last?: Assessment,
  ): Promise<Omit<Report, "notices"> & { recordComplete: boolean }> {
    const { run, tally, secrets, recorder } = this.#desk;
    const assessment = last ?? (await this.assess(ending));
    const { files, evidence, delivery, proof, reason } = assessment;
    const isShadow = this.#mode === "shadow";
    const isStored = files.length > 0 && !isShadow;
    if (isStored) await this.#store(assessment);
    return {
      run,
      agentStatus: ending.agentStatus,
      delivery: isShadow ? null : delivery,
      proof,
      reason: isShadow ? "Nothing was executed." : reason,
      change: isStored ? run : null,
      calls: tally.calls,
      files: await this.#reportOn(files),
      verify: evidence.check?.report ?? null,
      diff: await shownDiff(files, secrets, this.#diffs),
      recordComplete: recorder.gap === undefined,
    };
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#desk.recorder.flush();
      await Promise.all([this.#desk.place, ...this.#checkers.values()].map((one) => one.close()));
    });
  }

  async #judge(check: Check, files: readonly FileChange[]) {
    await admitCheck(check, this.#desk);
    const judgement = await (await this.#checkerOf(check)).judge(files);
    await recordCheck(judgement, this.#desk, this.#desk.recorder);
    return judgement;
  }

  async #checkerOf(check: Check): Promise<Checker> {
    const checker = this.#checkers.get(check) ?? (await checkerFor(check, this.#desk));
    this.#checkers.set(check, checker);
    return checker;
  }

  async #reportOn(files: readonly FileChange[]): Promise<FileReport[]> {
    const reports = [];
    for (const change of files) reports.push(reportOn(change, await this.#diffs.of(change)));
    return reports;
  }

  async #store({ files, evidence, delivery }: Assessment): Promise<void> {
    const { ledger, run, workspace } = this.#desk;
    const isHeld = this.#mode !== "live" && evidence.held.length > 0 && evidence.denied.length === 0;
    const unlanded: ChangeState = isHeld ? "held" : "pending";
    await ledger.changes.save({
      run,
      workspace,
      // An earlier verdict must not hide a denial from apply, which cannot ask a program's own policy again.
      delivery: evidence.denied.length > 0 ? "refused" : delivery,
      files,
      state: this.#mode === "live" ? "applied" : unlanded,
    });
    if (isHeld)
      await ledger.queue.add({ id: run, kind: "change", run, reason: evidence.held.slice(0, 5).join(" ") });
  }

  /** Models send calls side by side, and each has to see what the one before it did. */
  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.#last.then(work);
    this.#last = turn.catch(() => {});
    return turn;
  }
}
