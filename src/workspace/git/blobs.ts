import { randomUUID } from "node:crypto";
import { GravlockError } from "../../core/errors.ts";
import { type Git, gitOutput } from "./run.ts";

/** The size of each blob. One that a partial clone has not fetched is left out. */
export async function blobSizes(git: Git, ids: readonly string[]): Promise<Map<string, number>> {
  const listing = await gitOutput(git, ["cat-file", "--batch-check"], linesOf(ids));
  const found = listing.toString().matchAll(/^(\w+) blob (\d+)$/gm);
  return new Map(Array.from(found, ([, id = "", bytes]) => [id, Number(bytes)]));
}

/** Each blob as it is stored. */
export function readBlobs(git: Git, ids: readonly string[]): Promise<Buffer[]> {
  return batch(git, [], ids);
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
