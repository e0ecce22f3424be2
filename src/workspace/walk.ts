import { type Dirent, readdirSync } from "node:fs";
import { join } from "node:path";

export interface WalkStep {
  /** From the root, with forward slashes. A folder's ends with one. */
  path: string;
  dirent: Dirent;
  /** Has the walk go into this folder next. */
  enter(): void;
}

/**
 * What is in `folder` (empty for the root, or with a final slash) in name order, and in each folder that the caller
 * enters. It follows no link. It is synchronous, which is several times faster, so a long walk should rest.
 */
export function* walk(
  root: string,
  folder: string,
  onUnreadable: (folder: string, error: unknown) => void,
): Generator<WalkStep> {
  let children: Dirent[] = [];
  try {
    children = readdirSync(join(root, folder), { withFileTypes: true });
  } catch (error) {
    onUnreadable(folder, error);
  }
  for (const dirent of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = dirent.isDirectory() ? `${folder}${dirent.name}/` : folder + dirent.name;
    let isEntered = false;
    const enter = () => {
      isEntered = dirent.isDirectory();
    };
    yield { path, dirent, enter };
    if (isEntered) yield* walk(root, path, onUnreadable);
  }
}

/** The folder that holds a path, as a walk names it. */
export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/", path.length - 2) + 1);
}

/** A path without the slash that marks a folder. */
export function bare(path: string): string {
  return path.endsWith("/") ? path.slice(0, -1) : path;
}

/** What is in one folder: nothing, if it cannot be read. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
