import { dirname, isAbsolute, join, relative } from "node:path";
import { type FileChange, type FileVersion, isSameVersion } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { count, size } from "../../core/wording.ts";
import { isInside } from "../confine.ts";
import { isPlainPath } from "../relative-path.ts";
import { statsAt } from "../stats.ts";
import type { StageLimits } from "./limits.ts";
import { pacer } from "./pace.ts";
import { type StageState, scan } from "./scan.ts";
import { missingDependencies, unstagedVersion } from "./unstaged.ts";
import { linkVersion, versionAt } from "./version.ts";

export async function changesOf(state: StageState, also: Iterable<string>): Promise<FileChange[]> {
  const { layout, baseline, limits, deliberate } = state;
  for (const path of also) if (isPlainPath(path, layout.platform)) deliberate.add(path);
  const pace = pacer();
  const missing = new Set([...baseline.entries.keys(), ...missingDependencies(state)]);
  const changes: FileChange[] = [];
  let bytes = 0;
  const compare = (path: string, after: FileVersion | null) => {
    const before = baseline.original(path) ?? unstagedVersion(state, path);
    if (isSameVersion(before, after)) return;
    changes.push({ path, before, after });
    bytes += (before?.bytes.length ?? 0) + (after?.bytes.length ?? 0);
    checkLimits(changes.length, bytes, limits);
  };

  const output: string[] = [];
  for (const { path, isFolder } of scan(state, (ignored) => output.push(ignored))) {
    if (pace.isDue()) await pace.rest();
    if (isFolder) continue;
    const isUntouched = baseline.isUntouched(path);
    const after = isUntouched ? null : stagedVersion(state, path);
    if (isUntouched || after) missing.delete(path);
    if (after) compare(path, after);
  }
  for (const path of missing) {
    if (pace.isDue()) await pace.rest();
    compare(path, null);
  }
  for (const { path, after } of movedInto(output, changes, state)) compare(path, after);
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Ignored files that hold what the change would otherwise lose. Without them, a move there would land as a deletion. */
function movedInto(ignored: readonly string[], changes: readonly FileChange[], state: StageState) {
  const kept = new Set(changes.map(({ after }) => after?.digest));
  const deleted = changes.flatMap(({ before, after }) =>
    before?.bytes.length && !after && !kept.has(before.digest) ? before : [],
  );
  if (deleted.length === 0) return [];
  const sizes = new Set<number | undefined>(deleted.map(({ bytes }) => bytes.length));
  const digests = new Set(deleted.map(({ digest }) => digest));
  return ignored.flatMap((path) => {
    const after = sizes.has(statsAt(join(state.layout.stage, path))?.size) && stagedVersion(state, path);
    return after && digests.has(after.digest) ? { path, after } : [];
  });
}

function stagedVersion({ layout, limits }: StageState, path: string): FileVersion | null {
  const absolute = join(layout.stage, path);
  const version = versionAt(absolute, path, limits.changedFileBytes);
  if (path.includes("\uFFFD") && !statsAt(absolute)) {
    throw new GravlockError("unsupported", `The name of ${path} is not UTF-8.`, "Have the file renamed.");
  }
  if (version?.kind !== "symlink") return version;
  // An absolute link into the stage would dangle once the stage is gone.
  const text = Buffer.from(version.bytes).toString();
  const isOwn = isAbsolute(text) && isInside(layout.stage, text);
  return isOwn ? linkVersion(relative(dirname(absolute), text) || ".") : version;
}

function checkLimits(files: number, bytes: number, limits: StageLimits): void {
  if (files <= limits.changedFiles && bytes <= limits.changedBytes) return;
  const limit = files > limits.changedFiles ? count(limits.changedFiles, "file") : size(limits.changedBytes);
  const remedy = "Add build output to .gitignore, or split the task.";
  throw new GravlockError("too_large", `The change is larger than ${limit}.`, remedy);
}
