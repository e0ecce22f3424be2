import { readlinkSync } from "node:fs";
import { type FileVersion, versionOf } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { size } from "../../core/wording.ts";
import { readRegularFile } from "../read-file.ts";
import { statsAt } from "../stats.ts";

/** The file or link at `absolute`, which errors call `path`. Anything else counts as nothing. */
export function versionAt(absolute: string, path: string, maxBytes: number): FileVersion | null {
  const stats = statsAt(absolute);
  if (stats?.isSymbolicLink()) return linkVersion(readlinkSync(absolute));
  if (!stats?.isFile()) return null;
  if (stats.size <= maxBytes)
    return versionOf("file", readRegularFile({ absolute, relative: path }, maxBytes), stats.mode);
  const reason = `${path} is ${size(stats.size)}, and a changed file may be at most ${size(maxBytes)}.`;
  throw new GravlockError("too_large", reason, "Add it to .gitignore if it is output, or change it by hand.");
}

export function linkVersion(text: string): FileVersion {
  return versionOf("symlink", Buffer.from(text), 0o777);
}
