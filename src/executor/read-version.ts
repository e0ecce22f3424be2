import { lstatSync, readlinkSync } from "node:fs";
import { basename } from "node:path";
import { type FileVersion, versionOf } from "../core/change.ts";
import { errnoOf, GravlockError, toGravlockError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import { size } from "../core/wording.ts";
import { readRegularFile } from "../workspace/read-file.ts";

/** The largest file that is read, searched or edited. */
export const MAX_FILE_BYTES = 32 * MIB;

/** What stands at a path now. A symlink is not followed; a folder, a pipe or a device is `not_text`. */
export function readVersion(absolute: string): FileVersion | null {
  try {
    const stats = lstatSync(absolute, { throwIfNoEntry: false });
    if (stats === undefined) return null;
    if (stats.isSymbolicLink()) return versionOf("symlink", readlinkSync(absolute, "buffer"), stats.mode);
    const bytes = readRegularFile({ absolute, relative: basename(absolute) }, MAX_FILE_BYTES);
    return versionOf("file", bytes, stats.mode);
  } catch (error) {
    if (errnoOf(error) === "ENOTDIR") return null;
    throw toGravlockError(error);
  }
}

export function requireSize(path: string, bytes: number): void {
  if (bytes <= MAX_FILE_BYTES) return;
  const reason = `${path} would come to ${size(bytes)}, over the limit of ${size(MAX_FILE_BYTES)} for one file.`;
  throw new GravlockError("too_large", reason, "Split it, or use a command to work on it.");
}
