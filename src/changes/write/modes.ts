import type { Stats } from "node:fs";
import type { FileChange } from "../../core/change.ts";
import type { Mode } from "../../executor/create-file.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { lookUp } from "./disk.ts";
import type { WriteNote } from "./journal.ts";

const OWNER = 0o700;
const EVERYONE = 0o777;

/** The mode that a write gives a file. `current` is what stands there now. */
export function fileModes(
  files: readonly FileChange[],
  direction: WriteNote["direction"],
): (file: FileChange, current: Stats | undefined) => Mode {
  const sourceOf = movesIn(files);
  return (file, current) => {
    const { before, after } = file;
    const mode = (after?.mode ?? 0) & EVERYONE;
    if (before?.kind === "file" && current) {
      // The user's own bits, except those that the change altered.
      const altered = (before.mode ^ mode) & EVERYONE;
      return (current.mode & 0o7777 & ~altered) | (mode & altered);
    }
    const source = sourceOf(file)?.before;
    if (direction === "undo" || source?.mode === mode) return mode;
    // An agent with no command moves a file by writing it anew, which must not publish a private one.
    return { atMost: source && (source.mode & ~OWNER) === 0 ? mode & OWNER : mode };
  };
}

/** How open each new folder may be: no more than on the stage, nor than the folder that its files moved out of. */
export function folderLimits(workspace: string, files: readonly FileChange[]): Map<string, number> {
  const limits = new Map<string, number>();
  const limit = (folder: string, mode: number) =>
    limits.set(folder, (limits.get(folder) ?? EVERYONE) & (mode | OWNER));
  const sourceOf = movesIn(files);
  for (const file of files) {
    for (const [folder, mode] of Object.entries(file.after?.privateFolders ?? {})) limit(folder, mode);
    const [from, to] = [foldersTo(sourceOf(file)?.path ?? "").reverse(), foldersTo(file.path).reverse()];
    for (const [level, folder] of to.entries()) {
      const source = from[level];
      if (source) limit(folder, lookUp(workspace, source)?.mode ?? EVERYONE);
    }
  }
  return limits;
}

/** For a new file, the deleted one that held the same bytes. Empty files are all alike, and so tell nothing. */
function movesIn(files: readonly FileChange[]): (file: FileChange) => FileChange | undefined {
  const deleted = files.filter(
    ({ before, after }) => before?.kind === "file" && before.bytes.length && !after,
  );
  const byContent = new Map(deleted.map((file) => [file.before?.digest, file]));
  return ({ before, after }) => (after && !before ? byContent.get(after.digest) : undefined);
}
