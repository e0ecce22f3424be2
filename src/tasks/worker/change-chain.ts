import { z } from "zod";
import { objectionsTo } from "../../changes/objections.ts";
import { fingerprintOf, holds } from "../../changes/write/disk.ts";
import type { FileChange } from "../../core/change.ts";
import { some } from "../../core/wording.ts";
import type { RunScope } from "../../gate/scope.ts";

const MAX_REMEMBERED_RUNS = 50;
const runsSchema = z.array(z.string()).catch([]);

interface ChainStart {
  files: readonly FileChange[];
  /** The runs whose changes these files hold, newest first. */
  runs: string[];
  /** Whether earlier edits are neither here nor in the workspace. */
  dropsEdits: boolean;
}

/** The staged changes of an environment and a workspace, each of which holds the one before it. */
export class ChangeChain {
  readonly start: ChainStart;
  readonly #scope: RunScope;
  readonly #key: string;
  #knownHead: string | undefined;

  /** `own` is the run that holds this interaction's edits so far, if it is being resumed. */
  static async open(scope: RunScope, environment: string, own: string | undefined): Promise<ChangeChain> {
    const key = `worker:changes:${environment}:${scope.workspace}`;
    const shared = runsSchema.parse(await scope.ledger.values.get(key));
    const runs = own === undefined || shared.includes(own) ? shared : [own];
    return new ChangeChain(scope, key, await startOf(runs, own, scope), runs[0]);
  }

  private constructor(scope: RunScope, key: string, start: ChainStart, head: string | undefined) {
    this.#scope = scope;
    this.#key = key;
    this.start = start;
    this.#knownHead = head;
  }

  /** Makes this run's stored change the one that the next interaction starts from. */
  async advance(): Promise<void> {
    const { ledger, run, notify } = this.#scope;
    await ledger.values.update(this.#key, (stored) => {
      const [head] = runsSchema.parse(stored);
      if (head !== undefined && head !== this.#knownHead)
        notify(`Run ${head} worked beside this one. Its change is separate, and follow-ups will not see it.`);
      return [run, ...this.start.runs].slice(0, MAX_REMEMBERED_RUNS);
    });
    this.#knownHead = run;
  }
}

async function startOf(runs: string[], own: string | undefined, scope: RunScope): Promise<ChainStart> {
  const { ledger, policy, workspace, notify } = scope;
  let dropsEdits = false;
  for (const [at, run] of runs.entries()) {
    const afresh = (why: string, drops = true): ChainStart => {
      notify(`The change of run ${run} ${why}, so this run starts from the workspace.`);
      return { files: [], runs: [], dropsEdits: dropsEdits || drops };
    };
    const change = await ledger.changes.get(run);
    if (!change) return afresh("is no longer stored");
    const { state, files } = change;
    if (state === "applied") return afresh("was applied", false);
    if (state === "rejected" || state === "undone") return afresh(`was ${state}`);
    // An interaction keeps its own edits, and gets the verdict that they earn.
    if (run !== own && (await objectionsTo(policy, files)).denied.length > 0) {
      notify(`Policy denies the change of run ${run}, so this run goes on without that run's edits.`);
      dropsEdits = true;
      continue;
    }
    const misfits = files
      .filter(({ path, before }) => !holds(workspace, path, fingerprintOf(before)))
      .map(({ path }) => path);
    if (misfits.length > 0) return afresh(`no longer fits the workspace at ${some(misfits)}`);
    if (files.length > 0) notify(`This run starts from the change of run ${run}.`);
    return { files, runs: runs.slice(at), dropsEdits };
  }
  return { files: [], runs: [], dropsEdits };
}
