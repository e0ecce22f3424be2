import { lstatSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type FileChange, type FileVersion, versionOf } from "../../core/change.ts";
import { toGravlockError } from "../../core/errors.ts";
import { MAX_FILE_BYTES, readVersion } from "../../executor/read-version.ts";
import { blobSizes, readBlobs } from "../../workspace/git-blobs.ts";
import type { GitChange, Stored } from "../../workspace/git-changes.ts";
import type { Repository } from "../../workspace/git-repository.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { requireRoom } from "./limits.ts";
import type { Omission } from "./omissions.ts";

export interface Sides extends FileChange {
  from: string;
}

const SYMLINK_MODE = 0o120000;

/** Each file before and after, or why it cannot be read. */
export async function* readSides(
  repository: Repository,
  changes: readonly GitChange[],
): AsyncGenerator<Sides | Omission> {
  const ids = changes.flatMap(({ before, after }) =>
    [before, after].flatMap((side) => (isStored(side) ? side.id : [])),
  );
  const sizes = await blobSizes(repository, ids);
  const readable = ids.filter((id) => (sizes.get(id) ?? Infinity) <= MAX_FILE_BYTES);
  // Files with the same content share a blob, yet each is work of its own.
  let bytes = readable.reduce((sum, id) => sum + (sizes.get(id) ?? 0), 0);
  requireRoom({ bytes });
  const blobs = await readBlobs(repository, [...new Set(readable)]);

  const fromGit = (side: Stored | null): FileVersion | Omission["reason"] | null => {
    if (!side) return null;
    const blob = blobs.get(side.id);
    if (!blob) return sizes.has(side.id) ? "too_large" : "unreadable";
    return versionOf(side.mode === SYMLINK_MODE ? "symlink" : "file", blob, side.mode);
  };
  for (const change of changes) {
    await nextTurn();
    repository.signal?.throwIfAborted();
    const { path, from } = change;
    const before = fromGit(change.before);
    const after = typeof change.after === "string" ? fromDisk(repository, change) : fromGit(change.after);
    if (typeof before === "string") yield { path, reason: before };
    else if (typeof after === "string") yield { path, reason: after };
    else {
      if (typeof change.after === "string") bytes += after?.bytes.length ?? 0;
      requireRoom({ bytes });
      yield { path, from, before, after };
    }
  }
}

function fromDisk(
  { folder, hasModes }: Repository,
  change: GitChange,
): FileVersion | Omission["reason"] | null {
  const statOf = (path: string) => lstatSync(join(folder, path), { throwIfNoEntry: false });
  try {
    // To git, a file is gone once a link stands for its folder. Reading through the link could leave the workspace.
    const isGone =
      foldersTo(change.path).some((path) => !statOf(path)?.isDirectory()) ||
      statOf(change.path)?.isDirectory();
    const version = isGone ? null : readVersion(join(folder, change.path));
    // A name that is not UTF-8 reaches us altered, and so seems not to exist.
    if (!version) return change.after === "untracked" || change.path.includes("\ufffd") ? "unreadable" : null;
    // Git keeps one bit of a file's mode.
    const isExecutable = (hasModes ? version.mode : (change.before?.mode ?? 0)) & 0o100;
    return { ...version, mode: isExecutable ? 0o755 : 0o644 };
  } catch (error) {
    return toGravlockError(error).code === "too_large" ? "too_large" : "unreadable";
  }
}

function isStored(side: GitChange["after"]): side is Stored {
  return side !== null && typeof side !== "string";
}
