import {
  closeSync,
  existsSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { type FileChange, type FileVersion, isSameVersion } from "../core/change.ts";
import { randomId } from "../core/digest.ts";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { confine } from "../workspace/confine.ts";
import { createFile, type Owner } from "./create-file.ts";
import { readVersion } from "./read-version.ts";

interface CommitOptions {
  /** Flush the content to the disk before it takes the file's place. A stage has no need of that. */
  durable?: boolean;
  /**
   * Remove the old file just before the new one takes its name, in a folder that no crash can matter to.
   * ext4 writes a file out at once when it is renamed over another, which takes ten times as long.
   */
  vacate?: boolean;
  /** Names the temporary file, so that it can be found if the process dies. One writer makes one edit at a time. */
  writer?: string;
}

/** Makes a change that `planEdit` planned, in one step, unless the file is no longer the one it was planned on. */
export function commitEdit(root: string, change: FileChange, options: CommitOptions = {}): void {
  const absolute = placeOf(root, change);
  try {
    if (change.after === null) remove(absolute, change);
    else replace(absolute, change, change.after, options);
  } catch (error) {
    throw toGravlockError(error);
  }
}

/** Where a writer puts a file's new content before it takes the file's place. */
export function tempBeside(absolute: string, writer: string): string {
  return join(dirname(absolute), `.gravlock-${writer}.tmp`);
}

function remove(absolute: string, change: FileChange): void {
  requireUnchanged(absolute, change);
  unlinkSync(absolute);
}

function replace(absolute: string, change: FileChange, after: FileVersion, options: CommitOptions): void {
  const { durable = false, vacate = false, writer = randomId() } = options;
  const existing = lstatSync(absolute, { throwIfNoEntry: false });
  const missing = existing ? [] : missingFolders(dirname(absolute));
  const temp = tempBeside(absolute, writer);
  try {
    if (missing.length > 0) mkdirSync(dirname(absolute), { recursive: true });
    write(temp, after, existing, durable);
    // As late as can be, since another process may save the file while we write.
    requireUnchanged(absolute, change);
    if (vacate && existing) unlinkSync(absolute);
    renameSync(temp, absolute);
  } catch (error) {
    clearUp(temp, missing);
    throw error;
  }
}

/** The folders that have to be made for this one to stand, innermost first. */
function missingFolders(folder: string): string[] {
  const missing: string[] = [];
  for (let each = folder; !existsSync(each); each = dirname(each)) missing.push(each);
  return missing;
}

function clearUp(temp: string, folders: readonly string[]): void {
  for (const remove of [() => unlinkSync(temp), ...folders.map((folder) => () => rmdirSync(folder))]) {
    try {
      remove();
    } catch {
      // It was never made, or someone else has put something in it. The write's own error is the one to report.
    }
  }
}

/** The change was judged by its path, so a link that has since appeared on the way must not redirect it. */
function placeOf(root: string, { path, before }: FileChange): string {
  const isLink = before?.kind === "symlink";
  const followed = isLink ? posix.dirname(path) : path;
  const { absolute, relative } = confine(root, followed);
  if (relative !== followed) throw conflict(`${path} now leads to another place.`);
  return isLink ? join(absolute, basename(path)) : absolute;
}

function requireUnchanged(absolute: string, { path, before }: FileChange): void {
  if (isSameVersion(readVersion(absolute), before)) return;
  throw conflict(`${path} was changed by something else after the edit was checked.`);
}

function write(
  temp: string,
  { bytes, mode }: FileVersion,
  existing: Owner | undefined,
  durable: boolean,
): void {
  const fd = createFile(temp, bytes, existing ? mode : { atMost: mode }, existing);
  try {
    if (durable) fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

function conflict(reason: string): GravlockError {
  return new GravlockError("conflict", reason, "Read the file again and resend the edit.");
}
