import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { statsAt } from "../stats.ts";
import { blobSizes, readBlobs } from "./blobs.ts";
import { type ChangedPath, isOnDisk } from "./changes.ts";
import type { Repository } from "./repository.ts";

const MAX_POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n$/;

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
  const sizes = await blobSizes(
    repository,
    suspects.map(({ id }) => id),
  );
  const small = suspects.filter(({ id }) => (sizes.get(id) ?? Infinity) <= MAX_POINTER_BYTES);
  const pointers = await readBlobs(
    repository,
    small.map(({ id }) => id),
  );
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
