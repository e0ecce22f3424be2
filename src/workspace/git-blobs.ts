import { GravlockError } from "../core/errors.ts";
import { type Git, gitOutput } from "./git.ts";

/** The size of each blob. One that a partial clone has not fetched is left out. */
export async function blobSizes(git: Git, ids: readonly string[]): Promise<Map<string, number>> {
  const listing = await gitOutput(git, ["cat-file", "--batch-check"], linesOf(ids));
  const found = listing.toString().matchAll(/^(\w+) blob (\d+)$/gm);
  return new Map(Array.from(found, ([, id = "", bytes]) => [id, Number(bytes)]));
}

/** Each blob as it is stored, through no filter. */
export async function readBlobs(git: Git, ids: readonly string[]): Promise<Map<string, Buffer>> {
  const output = await gitOutput(git, ["cat-file", "--batch"], linesOf(ids));
  const blobs = new Map<string, Buffer>();
  let at = 0;
  for (const id of ids) {
    const start = output.indexOf("\n", at) + 1;
    const end = start + Number(output.toString("latin1", at, start).split(" ")[2]);
    if (!(end < output.length))
      throw new GravlockError("io_error", `git could not read the object ${id}.`, "Run git fsck.");
    blobs.set(id, output.subarray(start, end));
    at = end + 1;
  }
  return blobs;
}

function linesOf(ids: readonly string[]): string {
  return ids.map((id) => `${id}\n`).join("");
}
