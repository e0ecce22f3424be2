import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { statsAt } from "../stats.ts";
import { type ChangedPath, isOnDisk, type StoredEntry } from "./changes.ts";
import type { Repository } from "./repository.ts";
import { type Git, gitOutput } from "./run.ts";

type BlobId = Pick<StoredEntry, "id">;

const MAX_POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n$/;

/** The size of each blob. One that a partial clone has not fetched is left out. */
export async function blobSizes(git: Git, blobs: readonly BlobId[]): Promise<Map<string, number>> {
  const listing = await gitOutput(git, ["cat-file", "--batch-check"], linesOf(blobs.map(({ id }) => id)));
  const found = listing.toString().matchAll(/^(\w+) blob (\d+)$/gm);
  return new Map(Array.from(found, ([, id = "", bytes]) => [id, Number(bytes)]));
}

/** Each blob as it is stored. */
export function readBlobs(git: Git, blobs: readonly BlobId[]): Promise<Buffer[]> {
  return batch(
    git,
    [],
    blobs.map(({ id }) => id),
  );
}

/** Each blob with the line endings and encoding that a checkout would give it. Paths are from the repository's top. */
export function readCheckedOut(git: Git, blobs: readonly { id: string; path: string }[]): Promise<Buffer[]> {
  // The path only selects attributes, and a line of input can hold neither of these.
  const lines = blobs.map(({ id, path }) => `${id} ${path.replace(/^\s|[\r\n]/g, "_")}`);
  return batch(git, ["--filters"], lines);
}

async function batch(git: Git, options: readonly string[], lines: readonly string[]): Promise<Buffer[]> {
  if (lines.length === 0) return [];
  // The usual header gives a blob's size before conversion, so it cannot show where the blob ends.
  const header = `${randomUUID()}\n`;
  const output = await gitOutput(git, ["cat-file", `--batch=${header.trim()}`, ...options], linesOf(lines));
  const starts: number[] = [];
  for (let at = output.indexOf(header); at !== -1; at = output.indexOf(header, at + 1)) starts.push(at);
  if (starts.length !== lines.length)
    throw new GravlockError("io_error", "git could not read one of its objects.", "Run git fsck.");
  return starts.map((start, at) =>
    output.subarray(start + header.length, (starts[at + 1] ?? output.length) - 1),
  );
}

function linesOf(lines: readonly string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}

/**
 * The LFS files that only seem changed. With the filter off, git takes any whose time is new, or as new as the
 * index, for an edit. What git stores holds the file's digest, so that can be checked without running anything.
 */
export async function untouchedInLfs(
  repository: Repository,
  changes: readonly ChangedPath[],
): Promise<ChangedPath[]> {
  const suspects = changes.flatMap((change) => {
    const { path, from, before, after, isFiltered } = change;
    return isFiltered && after === "modified" && before && from === path ? { change, id: before.id } : [];
  });
  if (suspects.length === 0) return [];
  const sizes = await blobSizes(repository, suspects);
  const small = suspects.filter(({ id }) => (sizes.get(id) ?? Infinity) <= MAX_POINTER_BYTES);
  const pointers = await readBlobs(repository, small);
  const untouched: ChangedPath[] = [];
  for (const [at, { change }] of small.entries()) {
    const [, digest, bytes] = POINTER.exec(`${pointers[at]}`) ?? [];
    const path = change.path.slice(repository.mount.length);
    const file = join(repository.folder, path);
    const stats = isOnDisk(repository.folder, path) ? statsAt(file) : undefined;
    if (
      stats?.isFile() &&
      stats.size === Number(bytes) &&
      (await digestOf(file, repository.signal)) === digest
    )
      untouched.push(change);
  }
  return untouched;
}

async function digestOf(file: string, signal: AbortSignal | undefined): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file, { signal })) hash.update(chunk);
  return hash.digest("hex");
}
