import { readdirSync, type Stats } from "node:fs";
import { join } from "node:path";
import type { FileChange } from "../../core/change.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { lookUp } from "./inspect.ts";
import type { Folders, Landing } from "./journal.ts";
import { folderLimits } from "./modes.ts";

interface FolderPlan extends Pick<Landing, "made" | "removed" | "remembered"> {
  /** What stands at a path once the deleted files and the removed folders have gone. */
  standing(path: string): Stats | undefined;
  /** Whether, by then, only folders stand on the way to it. */
  isOpen(path: string): boolean;
}

/** As in git, a folder is made for its first file and goes with its last. */
export function planFolders(workspace: string, files: readonly FileChange[], wanted: Folders): FolderPlan {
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
  const removed: Folders = [];
  const candidates = new Set([...deleted.flatMap(foldersTo), ...written.flatMap(treeOf)]);
  for (const folder of [...candidates].sort().reverse()) {
    if (needed.has(folder) || !isFolder(folder) || !contentsOf(folder).every((path) => going.has(path)))
      continue;
    going.add(folder);
    removed.push(withMode(folder));
  }
  removed.reverse();

  // On macOS and Windows, a rename from README to readme finds the old file under the new name as well.
  const identity = (path: string) => `${lookUp(workspace, path)?.ino} ${path.normalize().toLowerCase()}`;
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
