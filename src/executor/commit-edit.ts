import {
  closeSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import type { FileChange, FileVersion } from "../core/change.ts";
import { randomId } from "../core/digest.ts";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { confine } from "../workspace/confine.ts";
import { readVersion } from "./read-version.ts";

export interface CommitOptions {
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
  if (existing === undefined) {
    requireUnchanged(absolute, change);
    mkdirSync(dirname(absolute), { recursive: true });
  }
  const temp = tempBeside(absolute, writer);
  try {
    write(temp, after, existing, durable);
    // As late as can be, since another process may save the file while we write.
    requireUnchanged(absolute, change);
    if (vacate && existing) unlinkSync(absolute);
    renameSync(temp, absolute);
  } catch (error) {
    rmSync(temp, { force: true });
    throw error;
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
  const now = readVersion(absolute);
  if (now?.digest === before?.digest && now?.kind === before?.kind && now?.mode === before?.mode) return;
  throw conflict(`${path} was changed by something else after the edit was checked.`);
}

function write(temp: string, version: FileVersion, owner: Stats | undefined, durable: boolean): void {
  const fd = openSync(temp, "wx", 0o600);
  try {
    writeFileSync(fd, version.bytes);
    if (owner) keepOwner(fd, owner.uid, owner.gid);
    fchmodSync(fd, version.mode);
    if (durable) fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

// Run as root in a container, we would otherwise take the user's files away from them.
function keepOwner(fd: number, uid: number, gid: number): void {
  try {
    fchownSync(fd, uid, gid);
  } catch {
    // Only root may give a file away. Anyone else ends up owning it, as with any editor that renames.
  }
}

function conflict(reason: string): GravlockError {
  return new GravlockError("conflict", reason, "Read the file again and resend the edit.");
}
