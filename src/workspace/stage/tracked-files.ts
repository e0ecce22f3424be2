import { toGravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import type { System } from "../../system/system.ts";
import { gitFields } from "../git.ts";

/** The paths under `folder` that git tracks, or why they are not known. It only reads the index. */
export async function trackedFiles(
  system: System,
  folder: string,
  signal: AbortSignal | undefined,
): Promise<{ paths: string[]; problem?: string }> {
  try {
    return { paths: await gitFields({ system, folder, signal }, ["ls-files", "-z", "--cached"]) };
  } catch (error) {
    signal?.throwIfAborted();
    return { paths: [], problem: excerpt(toGravlockError(error).reason, 300).replace(/\.$/, "") };
  }
}
