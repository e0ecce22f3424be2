import { linkSync, lstatSync, type Stats, symlinkSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { FileChange, FileVersion } from "../../core/change.ts";
import { unless } from "../../core/errors.ts";
import type { Mode } from "../../executor/create-file.ts";
import { statsAt } from "../../workspace/stats.ts";
import { inBatches, writeDurably } from "./disk.ts";
import type { Journal, Step } from "./journal.ts";
import { fileModes } from "./modes.ts";

const NO_HARD_LINKS = ["EPERM", "ENOTSUP", "ENOSYS", "EMLINK", "EXDEV", "EISDIR", "EINVAL"];

/** Does all the writing that needs room on the disk, so that the switch and its reversal are only renames. */
export async function prepare(journal: Journal, files: readonly FileChange[]): Promise<void> {
  const modeOf = fileModes(files, journal.landing.note.direction);
  await inBatches(journal.steps, async (step) => {
    const file = files[step.index];
    if (!file?.after) return;
    const { before, after } = file;
    const current = before ? lstatSync(step.target) : undefined;
    await write(step, step.fresh, after, modeOf(file, current), current);
    if (!before || !current) return;
    // A second name keeps the very file, with its times and attributes. macOS would follow a symlink here.
    const isKept = current.isFile() && unless(NO_HARD_LINKS, () => linkSync(step.target, step.old));
    if (!isKept) await write(step, step.old, before, current.mode & 0o7777, current);
  });
  await journal.syncWorkspace();
}

async function write(
  step: Step,
  temp: string,
  version: FileVersion,
  mode: Mode,
  current: Stats | undefined,
): Promise<void> {
  if (version.kind === "file") {
    // Run as root in a container, we would otherwise leave files that the user cannot edit.
    const owner = current ?? (process.getuid?.() === 0 ? lstatSync(dirname(temp)) : undefined);
    return writeDurably(temp, version.bytes, mode, owner);
  }
  // Windows has to be told what a link leads to, and would judge from the temp file's place.
  const text = Buffer.from(version.bytes);
  const isFolder =
    process.platform === "win32" && statsAt(resolve(dirname(step.target), `${text}`))?.isDirectory();
  symlinkSync(text, temp, isFolder ? "dir" : "file");
}
