import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type FileChange, type FileVersion, isSameVersion, versionOf } from "../../core/change.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { size } from "../../core/wording.ts";
import { versionAt } from "../read-file.ts";
import { blobSizes, readBlobs, readCheckedOut, untouchedInLfs } from "./blobs.ts";
import { type ChangedPath, isOnDisk, type StoredEntry } from "./changes.ts";
import type { Repository } from "./repository.ts";

export interface Sides extends FileChange {
  from: string;
}

/** A path that changed, and why its two sides cannot be had. */
export interface Unread {
  path: string;
  reason: NonNullable<ChangedPath["obstacle"]> | "filtered" | "too_large";
}

/** How to give a file of which git stores both sides. Beside one on disk, it is always as checked out. */
type BlobForm = "stored" | "checked out";
type FileSide = FileVersion | Unread["reason"] | null;

const SYMLINK_MODE = 0o120000;
const MAX_FILE_BYTES = 32 * MIB;
const MAX_CHANGE_BYTES = 256 * MIB;

/** Each file before and after, or why it cannot be read. One that turns out not to have changed is left out. */
export async function* readSides(
  changes: readonly ChangedPath[],
  form: BlobForm,
): AsyncGenerator<Sides | Unread> {
  const spend = allowance();
  const isCheckedOut = ({ after }: ChangedPath) => form === "checked out" || typeof after === "string";
  const obstacleTo = (change: ChangedPath) =>
    change.obstacle ?? (change.isFiltered && isCheckedOut(change) ? "filtered" : undefined);
  const blobs = new Map<StoredEntry, FileSide[]>();
  const pending = new Set(changes);
  for (const repository of new Set(changes.map((change) => change.repository))) {
    const own = changes.filter((change) => change.repository === repository);
    for (const change of await untouchedInLfs(repository, own)) pending.delete(change);
    const readable = own.filter((change) => !obstacleTo(change));
    for (const [side, forms] of await fromGit(repository, readable, isCheckedOut, spend))
      blobs.set(side, forms);
  }

  const formsOf = (side: StoredEntry | null) => (side && blobs.get(side)) || [null];
  for (const change of pending) {
    await nextTurn();
    change.repository.signal?.throwIfAborted();
    const { path, from } = change;
    const after =
      obstacleTo(change) ??
      (typeof change.after === "string" ? fromDisk(change, spend) : formsOf(change.after)[0]) ??
      null;
    const before = closestTo(after, formsOf(change.before));
    if (typeof after === "string") yield { path, reason: after };
    else if (typeof before === "string") yield { path, reason: before };
    else if (from !== path || !isSameVersion(before, after)) yield { path, from, before, after };
  }
}

/** Each stored side as it is checked out, where that is wanted, and as it is stored. */
async function fromGit(
  repository: Repository,
  changes: readonly ChangedPath[],
  isCheckedOut: (change: ChangedPath) => boolean,
  spend: (bytes: number) => void,
): Promise<Map<StoredEntry, FileSide[]>> {
  const all = changes.flatMap((change) =>
    [change.before, change.after].filter(isStored).map((side) => ({ change, side, id: side.id })),
  );
  const sizes = await blobSizes(repository, all);
  const small = all.filter(({ id }) => (sizes.get(id) ?? Infinity) <= MAX_FILE_BYTES);
  spend(small.reduce((sum, { id }) => sum + (sizes.get(id) ?? 0), 0));
  const converted = small
    .filter(({ change, side }) => isCheckedOut(change) && side.mode !== SYMLINK_MODE)
    .map((blob) => ({ ...blob, path: repository.prefix + inRepository(blob.change) }));

  const forms = new Map<StoredEntry, FileSide[]>(
    all.map(({ side, id }) => [side, [sizes.has(id) ? "too_large" : "unreadable"]]),
  );
  for (const [at, bytes] of (await readBlobs(repository, small)).entries()) {
    const side = small[at]?.side;
    if (side) forms.set(side, [versionIn(side, bytes)]);
  }
  for (const [at, bytes] of (await readCheckedOut(repository, converted)).entries()) {
    const side = converted[at]?.side;
    if (side) forms.get(side)?.unshift(versionIn(side, bytes));
  }
  return forms;
}

/** Git takes LF on disk even where it would check out CRLF, and sees no change in that. */
function closestTo(after: FileSide, [checkedOut = null, stored = null]: readonly FileSide[]): FileSide {
  const hasCrlf = (side: FileSide) => isVersion(side) && Buffer.from(side.bytes).includes("\r\n");
  if (!isVersion(after) || !isVersion(stored)) return checkedOut;
  return after.digest === stored.digest || (hasCrlf(checkedOut) && !hasCrlf(after)) ? stored : checkedOut;
}

function fromDisk(change: ChangedPath, spend: (bytes: number) => void): FileSide {
  const { folder, hasModes } = change.repository;
  const path = inRepository(change);
  let version: FileVersion | null;
  try {
    version = isOnDisk(folder, path) ? versionAt(join(folder, path), path, MAX_FILE_BYTES) : null;
  } catch (error) {
    return toGravlockError(error).code === "too_large" ? "too_large" : "unreadable";
  }
  // A name that is not UTF-8 reaches us altered, and so seems not to exist.
  if (!version) return change.after === "untracked" || path.includes("\ufffd") ? "unreadable" : null;
  spend(version.bytes.length);
  if (version.kind === "symlink") return version;
  // Git keeps one bit of a file's mode.
  const isExecutable = (hasModes ? version.mode : (change.before?.mode ?? 0)) & 0o100;
  return { ...version, mode: isExecutable ? 0o755 : 0o644 };
}

/** Counts the bytes that are read, and refuses a change of too many. */
function allowance(): (bytes: number) => void {
  let spent = 0;
  return (bytes) => {
    spent += bytes;
    if (spent <= MAX_CHANGE_BYTES) return;
    const reason = `The changed files come to over ${size(MAX_CHANGE_BYTES)}, before and after together.`;
    throw new GravlockError("too_large", reason, "Take less at once, or list generated files in .gitignore.");
  };
}

function versionIn({ mode }: StoredEntry, bytes: Buffer): FileVersion {
  return mode === SYMLINK_MODE ? versionOf("symlink", bytes, 0o777) : versionOf("file", bytes, mode);
}

function inRepository({ path, repository }: ChangedPath): string {
  return path.slice(repository.mount.length);
}

function isStored(side: ChangedPath["after"]): side is StoredEntry {
  return side !== null && typeof side !== "string";
}

function isVersion(side: FileSide): side is FileVersion {
  return side !== null && typeof side !== "string";
}
