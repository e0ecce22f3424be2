import { renameSync, unlinkSync } from "node:fs";
import { join, posix } from "node:path";
import { statsAt } from "../../workspace/stats.ts";
import { persist } from "./disk.ts";
import { rememberFolders } from "./folder-memory.ts";
import { makeFolders, removeFolders } from "./folders.ts";
import { holds, isReachable, lookUp } from "./inspect.ts";
import type { Journal, Step } from "./journal.ts";

/** Leaves room in a name of 255 bytes for the ending. */
const MAX_SAVED_NAME_CHARS = 64;

export interface Leftovers {
  /** Files that held neither the old content nor the new, and were left as they are. */
  untouched: string[];
  /** Where the old contents of those files now lie, relative to the workspace. */
  saved: string[];
}

/** Ends a landing that is on record. Like `revert`, it may be cut short and run again at any point. */
export async function keep(journal: Journal): Promise<void> {
  await journal.enter("recorded");
  await rememberFolders(journal);
  await tidy(journal);
}

/** Ends a landing by putting the files back. */
export async function revert(journal: Journal): Promise<Leftovers> {
  const untouched: string[] = [];
  if (journal.phase !== "unswitched") {
    if (journal.phase === "switched") await journal.enter("switching");
    const undo = async (steps: Step[], act: (journal: Journal, step: Step) => boolean) => {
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
    await removeFolders(journal, journal.landing.made);
    makeFolders(journal, journal.landing.removed);
    await undo(
      begun.filter(({ before }) => before),
      bringBack,
    );
    await journal.syncWorkspace();
    await journal.enter("unswitched");
  }
  await tidy(journal);
  const rescued = journal.steps.filter((step) => lookUp(journal.landing.workspace, savedPath(journal, step)));
  return {
    untouched: [...new Set([...untouched, ...rescued.map(({ path }) => path)])].sort(),
    saved: rescued.map((step) => savedPath(journal, step)),
  };
}

/** Moves a new file back to its temp name. Were it deleted, a second run could take README for the new readme. */
function withdraw({ landing: { workspace } }: Journal, step: Step): boolean {
  if (!holds(workspace, step.path, step.after)) return lookUp(workspace, step.path)?.isDirectory() ?? true;
  renameSync(step.target, step.fresh);
  return true;
}

function bringBack(journal: Journal, step: Step): boolean {
  const { workspace } = journal.landing;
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

function savedPath(journal: Journal, step: Step): string {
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
