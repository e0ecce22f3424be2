import { chmodSync, existsSync, mkdirSync, renameSync, rmdirSync, statSync, unlinkSync } from "node:fs";
import { join, posix } from "node:path";
import { toGravlockError, unless } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { CANNOT_SET } from "../../executor/create-file.ts";
import { livenessOf } from "../../system/processes.ts";
import type { System } from "../../system/system.ts";
import { statsAt } from "../../workspace/stats.ts";
import { noteFolders } from "../undo-folders.ts";
import { holds, isReachable, lookUp, persist } from "./disk.ts";
import { type FolderList, Journal, type JournalStep, type WriteNote } from "./journal.ts";

/** A laptop's host name changes with its network, so an owner may stay unknown for good. No write takes this long. */
const UNKNOWN_OWNER_MS = 10 * 60_000;

/** Leaves room in a name of 255 bytes for the ending. */
const MAX_SAVED_NAME_CHARS = 64;

interface Unreverted {
  /** Files that held neither the old content nor the new, and were left as they are. */
  untouched: string[];
  /** Where the old contents of those files now lie, relative to the workspace. */
  saved: string[];
}

export interface Recovery extends Unreverted {
  note: WriteNote;
  workspace: string;
  outcome: "kept" | "reverted";
}

interface RecoveryRequest {
  journals: string;
  system: System;
  /** Whether this is the run's latest write in the ledger. Asked only if every file was in place. */
  isRecorded(note: WriteNote): Promise<boolean>;
}

/** Finishes the writes of processes that died, so that the disk agrees with the ledger. */
export async function recoverWrites({ journals, system, isRecorded }: RecoveryRequest): Promise<Recovery[]> {
  try {
    const recoveries: Recovery[] = [];
    for (const journal of Journal.findAll(journals, system.host.platform)) {
      const { note, workspace } = journal.plan;
      // A missing workspace may be on a drive that is not mounted just now.
      if (!isOrphan(journal, system.host) || !existsSync(workspace)) continue;
      if (journal.phase === "recorded" || (journal.phase === "switched" && (await isRecorded(note)))) {
        await keep(journal);
        recoveries.push({ note, workspace, outcome: "kept", untouched: [], saved: [] });
      } else recoveries.push({ note, workspace, outcome: "reverted", ...(await revert(journal)) });
    }
    return recoveries;
  } catch (error) {
    throw toGravlockError(error);
  }
}

/** Ends a write that is on record. Like `revert`, it may be cut short and run again at any point. */
export async function keep(journal: Journal): Promise<void> {
  await journal.enter("recorded");
  const { note, remembered } = journal.plan;
  await noteFolders(journal.folder, note.run, note.direction === "undo" ? [] : remembered);
  await tidy(journal);
}

/** Ends a write by putting the files back. */
export async function revert(journal: Journal): Promise<Unreverted> {
  const untouched: string[] = [];
  if (journal.phase !== "unswitched") {
    if (journal.phase === "switched") await journal.enter("switching");
    const undo = async (steps: JournalStep[], act: (journal: Journal, step: JournalStep) => boolean) => {
      for (const step of steps) {
        if (!(await persist(journal.platform, () => act(journal, step)))) untouched.push(step.path);
      }
    };
    // While a step's new content is still in its temp file, its target has not been touched.
    const begun = journal.steps.filter(({ fresh }) => !statsAt(fresh));
    await undo(
      begun.filter(({ before, after }) => after && !before),
      withdraw,
    );
    await removeFolders(journal, journal.plan.made);
    makeFolders(journal, journal.plan.removed);
    await undo(
      begun.filter(({ before }) => before),
      bringBack,
    );
    await journal.syncWorkspace();
    await journal.enter("unswitched");
  }
  await tidy(journal);
  const rescued = journal.steps.filter((step) => lookUp(journal.plan.workspace, savedPath(journal, step)));
  return {
    untouched: [...new Set([...untouched, ...rescued.map(({ path }) => path)])].sort(),
    saved: rescued.map((step) => savedPath(journal, step)),
  };
}

/** Makes those that are missing, wherever nothing else stands in the way. */
export function makeFolders({ plan: { workspace } }: Journal, folders: FolderList): void {
  for (const { path, mode, atMost } of folders) {
    if (!isReachable(workspace, path)) continue;
    const absolute = join(workspace, path);
    if (!lookUp(workspace, path)) mkdirSync(absolute, { mode: mode ?? atMost });
    // The umask may have taken bits away, here or just before a crash.
    const stats = lookUp(workspace, path);
    if (mode === undefined || !stats?.isDirectory() || (stats.mode & 0o7777) === mode) continue;
    unless(CANNOT_SET, () => chmodSync(absolute, mode));
  }
}

/** Removes those that are empty. */
export async function removeFolders(
  { plan: { workspace }, platform }: Journal,
  folders: FolderList,
): Promise<void> {
  for (const { path } of folders.toReversed()) {
    if (!lookUp(workspace, path)?.isDirectory()) continue;
    await persist(platform, () => unless(["ENOTEMPTY", "EEXIST"], () => rmdirSync(join(workspace, path))));
  }
}

function isOrphan(journal: Journal, host: Host): boolean {
  const liveness = journal.isAbandoned ? "gone" : livenessOf(journal.plan.owner, host);
  if (liveness !== "unknown") return liveness === "gone";
  return host.now().getTime() - statSync(journal.file).mtimeMs > UNKNOWN_OWNER_MS;
}

/** Moves a new file back to its temp name. Were it deleted, a second run could take README for the new readme. */
function withdraw({ plan: { workspace } }: Journal, step: JournalStep): boolean {
  if (!holds(workspace, step.path, step.after)) return lookUp(workspace, step.path)?.isDirectory() ?? true;
  renameSync(step.target, step.fresh);
  return true;
}

function bringBack(journal: Journal, step: JournalStep): boolean {
  const { workspace } = journal.plan;
  const isAside = statsAt(step.old) !== undefined;
  if (isAside && isReachable(workspace, step.path) && holds(workspace, step.path, step.after)) {
    renameSync(step.old, step.target);
    return true;
  }
  if (holds(workspace, step.path, step.before)) return true;
  if (isAside) renameSync(step.old, join(workspace, savedPath(journal, step)));
  // A file that was to be deleted and is still there was never moved, whatever it holds now.
  return !isAside && step.after === null && lookUp(workspace, step.path) !== undefined;
}

function savedPath(journal: Journal, step: JournalStep): string {
  const name = posix.basename(step.path).slice(-MAX_SAVED_NAME_CHARS);
  return posix.join(step.home, `${name}.gravlock-${journal.id}-${step.index}.saved`);
}

async function tidy(journal: Journal): Promise<void> {
  for (const temp of journal.steps.flatMap(({ fresh, old }) => [fresh, old])) {
    if (statsAt(temp)) await persist(journal.platform, () => unlinkSync(temp));
  }
  await journal.syncWorkspace();
  journal.end();
}
