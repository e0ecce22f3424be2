import { dirname, join } from "node:path";
import type { FileVersion } from "../../core/change.ts";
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

/** Dependencies are not in the baseline, yet a file of theirs can be deleted on purpose. */
export function missingDependencies({ layout, deliberate, dependencies }: StageState): string[] {
  return [...deliberate].filter(
    (path) =>
      [...foldersTo(path), path].some((part) => dependencies.has(part)) && !statsAt(join(layout.stage, path)),
  );
}
