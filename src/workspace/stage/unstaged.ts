import { dirname, join } from "node:path";
import type { FileChange, FileVersion } from "../../core/change.ts";
import { realPathOf } from "../confine.ts";
import { foldersTo } from "../relative-path.ts";
import { statsAt } from "../stats.ts";
import type { StageState } from "./scan.ts";
import { versionAt } from "./version.ts";

/**
 * The user's file at a path that was not copied. One that is newer than the stage counts as nothing, so that
 * applying the change conflicts with it.
 */
export function unstagedVersion(
  { layout, limits, baseline, skipped }: StageState,
  path: string,
): FileVersion | null {
  if (![...foldersTo(path), path].some((part) => skipped.has(part))) return null;
  const absolute = join(layout.workspace, path);
  const isOld = () => (statsAt(absolute)?.ctimeMs ?? Number.POSITIVE_INFINITY) < baseline.startedAt;
  if (realPathOf(dirname(absolute)) !== dirname(absolute) || !isOld()) return null;
  const version = versionAt(absolute, path, limits.changedFileBytes);
  return isOld() ? version : null;
}

/** Whether the user has something at a path that the stage was not given. */
export function isLeftOut({ layout, skipped, dependencies }: StageState, path: string): boolean {
  const isSkipped = [...foldersTo(path), path].some((part) => skipped.has(part) && !dependencies.has(part));
  return isSkipped && statsAt(join(layout.workspace, path)) !== undefined;
}

/**
 * Whether a write here would replace a file that the agent never saw. Even `echo >> file` would, with one line. A secret
 * file or an agent's configuration is not among them, since policy has to see that it was tried.
 */
export function isUnseen(state: StageState, path: string): boolean {
  return isLeftOut(state, path) && !state.visibility.isSecret(path) && !state.leaveOut(path);
}

/** What the user has in a folder that the change empties, and that stays behind since it was never on the stage. */
export function strandedBy(changes: readonly FileChange[], { baseline, skipped }: StageState): string[] {
  const deleted = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const emptied = new Set([...deleted].flatMap(foldersTo));
  if (emptied.size === 0) return [];
  for (const path of [...baseline.entries.keys(), ...changes.map(({ path }) => path)]) {
    if (!deleted.has(path)) for (const folder of foldersTo(path)) emptied.delete(folder);
  }
  return [...skipped].filter((path) => foldersTo(path).some((folder) => emptied.has(folder)));
}

/** Dependencies are not in the baseline, yet a file of theirs can be deleted on purpose. */
export function missingDependencies({ layout, deliberate, dependencies }: StageState): string[] {
  return [...deliberate].filter(
    (path) =>
      [...foldersTo(path), path].some((part) => dependencies.has(part)) && !statsAt(join(layout.stage, path)),
  );
}
