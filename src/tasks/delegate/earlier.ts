import { isBackendConfig } from "../../backends/traits.ts";
import { objectionsTo } from "../../changes/objections.ts";
import { changeToApply, isOfStoredChange } from "../../changes/store.ts";
import type { FileChange } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { listed } from "../../core/wording.ts";
import type { RunScope } from "../../gate/scope.ts";
import type { Change, Ledger, LedgerEvent, StoredRun } from "../../ledger/ledger.ts";
import type { Requester } from "../../runs/person.ts";
import { promptOf } from "../../runs/stored.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { type Choices, choicesIn, lastOf } from "./record.ts";

/** The run that a follow-up goes on from, and what it left. */
export interface EarlierRun {
  /** The id of the run that was named. `run` is one before it, if that left no result. */
  named: string;
  run: StoredRun;
  change: Change | undefined;
  /** What is to be on the stage and is not in the workspace yet. */
  edits: FileChange[];
  /** What it and the runs before it were asked, oldest first, less what has been pruned. */
  tasks: string[];
  /** Its verdict, its failures and its agent's last words. */
  summary: string;
  /** Whether its agent's last turn never ended. */
  isCutOff: boolean;
  choices: Choices | undefined;
  /** Why whatever comes of its change has to wait for a person, whatever policy says of that. */
  holds: string[];
}

interface RunRecord {
  run: StoredRun;
  change: Change | undefined;
  events: LedgerEvent[];
}

/** Reads what a run left. Throws if that may not be built on. The request's files must have been attached. */
export async function readEarlier(
  named: StoredRun,
  scope: RunScope,
  { by, task }: { by: Requester; task?: string },
): Promise<EarlierRun> {
  const { ledger, workspace, settings, system } = scope;
  if (named.status === "running")
    throw notApplicable(`Run ${named.id} is still running.`, "Wait for it to end, or stop it.");
  // Or the rules of one folder would be asked about the files of another.
  if (by === "caller" && named.workspace !== workspace)
    throw notApplicable(`Run ${named.id} belongs to ${named.workspace}.`, "Leave out the workspace.");

  const newest = await recordOf(ledger, named);
  const lineage = [newest, ...(await recordsBefore(ledger, named))];
  // One that was killed, or never got to its agent, left the work where it found it.
  const results = lineage.filter(hasResult);
  const { run, events } = results[0] ?? newest;
  const makers = results.filter((each) => each.change ?? !lastOf(each.events, "summary")?.body.isPlan);
  const change = makers[0] && (await changeOf(ledger, makers[0]));
  const edits = editsOf(makers, { isResumed: !task });
  await requireUsable(change?.run ?? run.id, edits, scope, change?.delivery === "refused");

  const tasks = await Promise.all(lineage.toReversed().map((each) => promptOf(ledger, each.run.id)));
  const ending = lastOf(events, "summary");
  const details = ending && (await ledger.events.content(ending, "summary"));
  const recheck = lastOf(events, "recheck")?.body;
  const choices = lineage.map((each) => choicesIn(each.events)).find(Boolean);
  const isThisMachine = settings.ledger.url === undefined || named.owner.machine === system.self.machine;
  return {
    named: named.id,
    run,
    change,
    edits,
    tasks: tasks.flatMap((task, at) => (task && task !== tasks[at - 1] ? task : [])),
    summary: [
      `verdict: ${run.delivery ?? run.status}. ${run.reason ?? ""}`,
      details,
      recheck && `After the user's later edits: ${recheck.delivery}. ${recheck.reason}`,
    ]
      .filter(Boolean)
      .join("\n\n"),
    isCutOff: ending?.body.isCutOff ?? true,
    // What someone typed on another machine has no authority on this one.
    choices: choices && (isThisMachine ? choices : { ...choices, by: "caller" }),
    holds: await holdsOn(lineage, scope),
  };
}

async function recordOf(ledger: Ledger, run: StoredRun): Promise<RunRecord> {
  return { run, change: await ledger.changes.get(run.id), events: await ledger.events.of(run.id) };
}

/** Newest first. */
async function recordsBefore(ledger: Ledger, { from }: StoredRun): Promise<RunRecord[]> {
  const run = from === undefined ? undefined : await ledger.runs.get(from);
  return run ? [await recordOf(ledger, run), ...(await recordsBefore(ledger, run))] : [];
}

function hasResult({ run, change, events }: RunRecord): boolean {
  return run.from === undefined || Boolean(change ?? lastOf(events, "summary"));
}

/** A delegation may well have no change, but not for being pruned. */
async function changeOf(ledger: Ledger, { run, change, events }: RunRecord): Promise<Change | undefined> {
  const isMissed = !change && (run.kind !== "delegate" || events.some(isOfStoredChange));
  return isMissed ? changeToApply(ledger, run.id) : change;
}

/** The newest run's edits, with those that it still owes, unless the user has been told of them and moved on. */
function editsOf([newest, ...older]: readonly RunRecord[], { isResumed = true } = {}): FileChange[] {
  if (!newest || newest.change?.state === "applied") return [];
  const { owed = [], isCutOff = false } = lastOf(newest.events, "summary")?.body ?? {};
  const stillOwed = isResumed || isCutOff ? editsOf(older).filter(({ path }) => owed.includes(path)) : [];
  return [...(newest.change?.files ?? []), ...stillOwed];
}

/** The change is about to be put on a stage, where the agent can read it and the check will run it. */
async function requireUsable(
  run: string,
  files: readonly FileChange[],
  scope: RunScope,
  wasRefused: boolean,
): Promise<void> {
  const { policy, visibility } = scope;
  const [denial] = (await objectionsTo(policy, files)).denied;
  if (denial || (wasRefused && files.length > 0) || files.some(({ path }) => isBackendConfig(path))) {
    const reason = `Nothing can be built on change ${run}, which policy denies. ${denial?.reason ?? ""}`;
    throw new GravlockError("policy_denied", reason.trim(), "Delegate the task afresh.");
  }
  const folders = new Set(files.flatMap(({ path }) => foldersTo(path).map((folder) => `${folder}/`)));
  for (const folder of ["", ...folders]) await visibility.learn(folder);
  // An ignored file that a model wrote from nothing is no news to one.
  const closed = files.filter(({ path, before }) =>
    before ? visibility.whyClosed(path) : visibility.whyWithheld(path),
  );
  if (closed.length === 0) return;
  const reason = `Change ${run} edits what a model may not see: ${listed(closed.map(({ path }) => path))}.`;
  throw new GravlockError("protected_path", reason, "Attach each such file, or delegate the task afresh.");
}

/** Policy judges the whole change again, so only a hold that it would not repeat has to be passed on. */
async function holdsOn(lineage: readonly RunRecord[], { policy }: RunScope): Promise<string[]> {
  const holds: string[] = [];
  for (const { run, state, files } of lineage.flatMap(({ change }) => change ?? [])) {
    if (state === "applied") break;
    const isUnexplained = state === "held" && (await objectionsTo(policy, files)).held.length === 0;
    if (state === "rejected" || isUnexplained) holds.push(`It builds on change ${run}, which was ${state}.`);
  }
  return holds;
}

function notApplicable(reason: string, remedy: string): GravlockError {
  return new GravlockError("not_applicable", reason, remedy);
}
