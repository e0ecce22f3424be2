import type { ToolCall } from "../core/actions.ts";
import type { FileChange, FileVersion } from "../core/change.ts";
import { type GravlockError, toGravlockError } from "../core/errors.ts";
import type { ChangeState } from "../ledger/ledger.ts";
import { weakensTests } from "../policy/tests.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import { AgentPaths } from "./agent-paths.ts";
import { handleCall, observeCall, type Sighting } from "./calls.ts";
import type { Desk } from "./desk.ts";
import { Diffs } from "./diffs.ts";
import { reportOn } from "./file-report.ts";
import { Dispatcher } from "./functions.ts";
import { judgeChange } from "./judge-change.ts";
import { draftPlace } from "./places/draft.ts";
import { LivePlace } from "./places/live.ts";
import type { Place } from "./places/place.ts";
import { type StagingOptions, stagedPlace } from "./places/staged.ts";
import type { Reading } from "./reading.ts";
import { Recorder } from "./record.ts";
import type { FileReport, Handled, Report } from "./report.ts";
import type { GateScope } from "./scope.ts";
import { shownDiff } from "./shown-diff.ts";
import { Tally } from "./tally.ts";
import { type Evidence, verdictOn } from "./verdict.ts";
import { type Check, runCheck, scriptsOf } from "./verify.ts";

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
export interface Assessment extends ReturnType<typeof verdictOn> {
  files: FileChange[];
  evidence: Evidence;
}

export interface Ending {
  agentStatus: string | null;
  check?: Check;
  /** What ended the run early. The change so far is still judged and stored. */
  error?: GravlockError;
  /** The edits that were never made good, where the caller knows that better than the calls show. */
  unmet?: readonly string[];
  /** Calls that could not be read in an earlier run of the same interaction, as its evidence names them. */
  incompatible?: readonly string[];
}

/** Every action that gravlock performs for an agent goes through one of these. It lasts for one run. */
export class Gate {
  readonly #desk: Desk;
  readonly #mode: GateOptions["mode"];
  readonly #diffs = new Diffs();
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

  /** Takes the real diff, judges it and runs the check. The agent can go on afterwards. */
  assess(ending: Omit<Ending, "agentStatus">): Promise<Assessment> {
    return this.#inTurn(async () => {
      const { place, policy, tally, recorder } = this.#desk;
      const { check, unmet = tally.evidence.unmet, incompatible = [] } = ending;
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
      const applied = this.#mode === "live" ? [] : files;
      const verify = isWorthChecking
        ? await runCheck(check, applied, this.#desk, recorder).catch(failed)
        : undefined;
      const evidence: Evidence = {
        ...tally.evidence,
        incompatible: [...new Set([...incompatible, ...tally.evidence.incompatible])],
        unmet,
        error,
        files: files.length,
        denied: denied.map(({ reason }) => reason),
        held: held.map(({ reason }) => reason),
        weakened: [
          ...new Set([...weakensTests(files, policy.testPrefix), ...(check ? scriptsOf(check, files) : [])]),
        ],
        verify,
        recordComplete: recorder.isComplete,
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
    const { files, evidence, delivery, reason } = assessment;
    const isShadow = this.#mode === "shadow";
    const isStored = files.length > 0 && !isShadow;
    if (isStored) await this.#store(assessment);
    return {
      run,
      agentStatus: ending.agentStatus,
      delivery: isShadow ? null : delivery,
      reason: isShadow ? "Nothing was executed." : reason,
      change: isStored ? run : null,
      calls: tally.calls,
      files: await this.#reportOn(files),
      verify: evidence.verify ?? null,
      diff: await shownDiff(files, secrets, this.#diffs),
      recordComplete: recorder.isComplete,
    };
  }

  close(): Promise<void> {
    return this.#inTurn(() => this.#desk.recorder.flush().then(() => this.#desk.place.close()));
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
