import { chmodSync, type Dirent, mkdirSync, readdirSync, rmdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { FileChange, FileVersion } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { pacer } from "../../core/pace.ts";
import { foldersTo, isPlainPath } from "../relative-path.ts";
import { removeFile } from "../remove-file.ts";
import { statsAt } from "../stats.ts";
import type { Dependencies } from "./dependencies.ts";
import { openFolder, removeEntry, writeNew } from "./disk.ts";
import type { StageLayout } from "./layout.ts";
import { repoint } from "./links.ts";
import type { StageState } from "./scan.ts";

const CARGO_PROFILE = /^\/(?!tmp$|doc$)[^/]+(\/(debug|release))?$/;
const CARGO_CACHE = /^\/(CACHEDIR\.TAG|\.rustc_info\.json|.+\/(\.fingerprint|build|deps|incremental))$/;

export async function restore(
  state: StageState,
  installed: Dependencies,
  files: readonly FileChange[],
): Promise<void> {
  const { layout, baseline, deliberate } = state;
  for (const { path } of files) {
    if (!isPlainPath(path, layout.platform)) {
      throw new GravlockError("outside_workspace", `${path} is outside the stage.`, "Use a path inside it.");
    }
    installed.requireEditable(path);
    deliberate.add(path);
  }
  const lost = await removeStrays(state);
  for (const folder of baseline.folders) makeFolder(join(layout.stage, folder));
  for (const { path } of files) lost.delete(path);
  for (const path of lost) {
    await clear(layout, path);
    await baseline.putBack(path);
  }
  await installed.restore();

  // Deletions go first and take emptied folders with them, as when the change is applied.
  const deleted = files.filter(({ after }) => after === null);
  for (const { path } of deleted) await clear(layout, path);
  for (const { path } of deleted) removeEmpty(layout, foldersTo(path));
  for (const { path, after } of files) if (after) await write(layout, path, after);
  await baseline.settle();
}

/** Removes whatever is new or was touched, and gives the paths of the baseline that are now missing. */
async function removeStrays(state: StageState): Promise<Set<string>> {
  const { layout, baseline, dependencies } = state;
  const pace = pacer();
  const lost = new Set(baseline.entries.keys());
  const folders = [""];
  for (const folder of folders) {
    if (pace.isDue()) await pace.rest();
    for (const entry of openFolder(join(layout.stage, folder, "."))) {
      const path = folder + entry.name;
      if (entry.isDirectory() && baseline.folders.has(path)) folders.push(`${path}/`);
      else if (baseline.isUntouched(path)) lost.delete(path);
      else if (!dependencies.has(path)) await removeStray(state, folder, entry);
    }
  }
  return lost;
}

function removeStray({ layout, baseline }: StageState, folder: string, entry: Dirent): Promise<void> {
  const place = join(layout.stage, folder, entry.name);
  const isTarget =
    entry.isDirectory() && entry.name === "target" && baseline.entries.has(`${folder}Cargo.toml`);
  return isTarget ? keepCargoCache(place) : removeEntry(place);
}

/** Cargo checks these against the sources before it uses them. It does not check a finished program, so those go. */
async function keepCargoCache(target: string, inner = ""): Promise<void> {
  for (const entry of openFolder(join(target, inner))) {
    const path = `${inner}/${entry.name}`;
    if (CARGO_CACHE.test(path)) continue;
    if (entry.isDirectory() && CARGO_PROFILE.test(path)) await keepCargoCache(target, path);
    else await removeEntry(join(target, path));
  }
}

async function write(layout: StageLayout, path: string, version: FileVersion): Promise<void> {
  const place = await clear(layout, path);
  for (const [folder, mode] of Object.entries(version.privateFolders ?? {}))
    if (path.startsWith(`${folder}/`)) chmodSync(join(layout.stage, folder), mode | 0o700);
  if (version.kind === "file") {
    writeNew(place, version.bytes, version.mode);
    return;
  }
  const text = repoint(layout, join(layout.workspace, path), Buffer.from(version.bytes).toString());
  if (text !== undefined) symlinkSync(text, place);
}

/** Leaves nothing at `path` and only real folders on the way, since a command may have put a link there. */
async function clear(layout: StageLayout, path: string): Promise<string> {
  for (const folder of foldersTo(path)) makeFolder(join(layout.stage, folder));
  const place = join(layout.stage, path);
  await removeEntry(place);
  return place;
}

function makeFolder(absolute: string): void {
  if (statsAt(absolute)?.isDirectory()) return;
  removeFile(absolute);
  mkdirSync(absolute);
}

/** `folders` has parents first. */
function removeEmpty(layout: StageLayout, folders: readonly string[]): void {
  for (const folder of folders.toReversed()) {
    const absolute = join(layout.stage, folder);
    if (statsAt(absolute)?.isDirectory() && readdirSync(absolute).length === 0) rmdirSync(absolute);
  }
}
