import { readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import type { FileChange } from "../../core/change.ts";
import { sha256 } from "../../core/digest.ts";
import { GravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import { requireSize } from "../../executor/read-version.ts";
import { foldersTo, isPlainPath } from "../../workspace/relative-path.ts";
import { fingerprintOf, holds, identityOf, lookUp } from "./disk.ts";
import type { FolderList, WriteNote, WritePlan } from "./journal.ts";
import { folderLimits } from "./modes.ts";

interface PlanRequest {
  workspace: string;
  files: readonly FileChange[];
  /** Folders that have to stand afterwards, even empty. */
  wanted: FolderList;
  direction: WriteNote["direction"];
  platform: NodeJS.Platform;
}

interface FolderPlan extends Pick<WritePlan, "made" | "removed" | "remembered"> {
  /** What stands at a path once the deleted files and the removed folders have gone. */
  standing(path: string): Stats | undefined;
  /** Whether, by then, only folders stand on the way to it. */
  isOpen(path: string): boolean;
}

const MAX_NAMED_CONFLICTS = 200;

/** Checks every precondition and works out every step. It only reads. */
export function planWrite(
  request: PlanRequest,
): Pick<WritePlan, "steps" | "made" | "removed" | "remembered"> {
  const { workspace, files, wanted } = request;
  requireSound(files, request.platform);
  const { standing, isOpen, made, removed, remembered } = planFolders(workspace, files, wanted);

  const isReady = (file: FileChange) => {
    if (file.before)
      return holds(workspace, file.path, fingerprintOf(file.before)) && keepsMode(file, request);
    return isOpen(file.path) && standing(file.path) === undefined;
  };
  const conflicts = files.filter((file) => !isReady(file)).map(({ path }) => path);
  if (conflicts.length > 0) throw conflict(conflicts);

  const steps = files.map(({ path, before, after }) => ({
    path,
    before: fingerprintOf(before),
    after: fingerprintOf(after),
    home: foldersTo(path).findLast((folder) => standing(folder)) ?? "",
  }));
  return { steps, made, removed, remembered };
}

export function conflict(paths: readonly string[]): GravlockError {
  const reason = `The workspace is no longer as the change expects at ${some(paths, MAX_NAMED_CONFLICTS)}.`;
  return new GravlockError(
    "conflict",
    reason,
    "Put that back as it was, or go on from the change with `gravlock delegate --from`.",
  );
}

/** A mode that the user has set since survives an edit. Where it would not, an undo could not bring it back. */
function keepsMode({ path, before, after }: FileChange, { workspace, direction }: PlanRequest): boolean {
  if (direction === "undo" || before?.kind !== "file") return true;
  if (after?.kind === "file" && after.mode === before.mode) return true;
  return ((lookUp(workspace, path)?.mode ?? 0) & 0o777) === (before.mode & 0o777);
}

/** Throws if a stored change is damaged, or reaches outside the workspace. */
export function requireSound(files: readonly FileChange[], platform: NodeJS.Platform): void {
  const written = new Set(files.filter(({ after }) => after).map(({ path }) => path));
  const seen = new Set<string>();
  for (const { path, before, after } of files) {
    if (!isPlainPath(path, platform)) {
      const reason = `${path} is not a plain path inside the workspace.`;
      throw new GravlockError("outside_workspace", reason, "Run the task again.");
    }
    const damaged = (problem: string) =>
      new GravlockError("invalid_input", `The change is damaged: ${path} ${problem}.`, "Run the task again.");
    if (seen.has(path)) throw damaged("is in it twice");
    if (after && foldersTo(path).some((folder) => written.has(folder))) throw damaged("lies inside a file");
    if ([before, after].some((version) => version && sha256(version.bytes) !== version.digest))
      throw damaged("does not match its digest");
    requireSize(path, Math.max(before?.bytes.length ?? 0, after?.bytes.length ?? 0));
    seen.add(path);
  }
}

/** As in git, a folder is made for its first file and goes with its last. */
function planFolders(workspace: string, files: readonly FileChange[], wanted: FolderList): FolderPlan {
  const deleted = files.filter(({ before, after }) => before && !after).map(({ path }) => path);
  const written = files.filter(({ after }) => after).map(({ path }) => path);
  const modes = new Map(wanted.map(({ path, mode }) => [path, mode]));
  const needed = new Set([...modes.keys(), ...[...written, ...modes.keys()].flatMap(foldersTo)]);
  const isFolder = (path: string) => lookUp(workspace, path)?.isDirectory();
  const contentsOf = (folder: string) =>
    readdirSync(join(workspace, folder)).map((name) => `${folder}/${name}`);
  const treeOf = (path: string): string[] =>
    isFolder(path) ? [path, ...contentsOf(path).flatMap(treeOf)] : [];
  const withMode = (path: string) => ({ path, mode: (lookUp(workspace, path)?.mode ?? 0o755) & 0o7777 });

  const going = new Set(deleted);
  const removed: FolderList = [];
  const candidates = new Set([...deleted.flatMap(foldersTo), ...written.flatMap(treeOf)]);
  for (const folder of [...candidates].sort().reverse()) {
    if (needed.has(folder) || !isFolder(folder) || !contentsOf(folder).every((path) => going.has(path)))
      continue;
    going.add(folder);
    removed.push(withMode(folder));
  }
  removed.reverse();

  const identity = (path: string) => identityOf(workspace, path);
  const vacated = new Set([...going].map(identity));
  const standing = (path: string) => (vacated.has(identity(path)) ? undefined : lookUp(workspace, path));

  const isOpen = (path: string) => foldersTo(path).every((folder) => standing(folder)?.isDirectory() ?? true);
  const made = [...needed].sort().filter((folder) => !standing(folder) && isOpen(folder));
  const limits = folderLimits(workspace, files);
  const empty = [...needed].filter((folder) => isFolder(folder) && contentsOf(folder).length === 0);
  return {
    standing,
    isOpen,
    made: made.map((path) => ({ path, mode: modes.get(path), atMost: limits.get(path) })),
    removed,
    remembered: [...removed, ...empty.map(withMode)],
  };
}
