import type { Stats } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import { readVersion } from "../../executor/read-version.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { statsAt } from "../../workspace/stats.ts";
import type { Print } from "./journal.ts";

const MAX_NAMED_CONFLICTS = 200;

/** What stands at a path. Whatever lies behind a link is not in the workspace, and counts as nothing. */
export function lookUp(workspace: string, path: string): Stats | undefined {
  return isReachable(workspace, path) ? statsAt(join(workspace, path)) : undefined;
}

/** Whether only real folders lead to a path. */
export function isReachable(workspace: string, path: string): boolean {
  return foldersTo(path).every((folder) => statsAt(join(workspace, folder))?.isDirectory());
}

/** Whether a path holds this content, or for `null`, nothing. */
export function holds(workspace: string, path: string, print: Print | null): boolean {
  const stats = lookUp(workspace, path);
  if (!stats || !print) return !stats && !print;
  const isAlike =
    print.kind === "file" ? stats.isFile() && stats.size === print.size : stats.isSymbolicLink();
  return isAlike && readVersion(join(workspace, path))?.digest === print.digest;
}

export function conflict(paths: readonly string[]): GravlockError {
  const reason = `The workspace is no longer as the change expects at ${some(paths, MAX_NAMED_CONFLICTS)}.`;
  return new GravlockError(
    "conflict",
    reason,
    "Put that back as it was, or run the task again on it as it is.",
  );
}
