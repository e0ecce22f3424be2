import { chmodSync, type Dirent, lstatSync, readdirSync } from "node:fs";
import { GravlockError } from "../../core/errors.ts";
import { removeFolder } from "../../system/leftovers.ts";
import { removeFile } from "../remove-file.ts";
import { statsAt } from "../stats.ts";

/** The entries of a folder in the stage, which a command may have locked, or replaced with a link. */
export function openFolder(folder: string): Dirent[] {
  unlock(folder);
  return readdirSync(folder, { withFileTypes: true });
}

/** A folder's mode is no part of a change, and must not hide what is in it. */
export function unlock(folder: string): void {
  const stats = lstatSync(folder);
  if (!stats.isDirectory()) {
    throw new GravlockError("conflict", `${folder} is no longer a folder.`, "Run the task again.");
  }
  if ((stats.mode & 0o700) !== 0o700) chmodSync(folder, stats.mode | 0o700);
}

/** Leaves nothing at this path, and follows no link. */
export async function removeEntry(absolute: string): Promise<void> {
  if (statsAt(absolute)?.isDirectory()) await removeFolder(absolute);
  else removeFile(absolute);
}
