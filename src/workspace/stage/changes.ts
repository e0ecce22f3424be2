import { dirname, isAbsolute, join, relative } from "node:path";
import { type FileChange, type FileVersion, isSameVersion } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { pacer } from "../../core/pace.ts";
import { count, size, some } from "../../core/wording.ts";
import { isInside, realPathOf } from "../confine.ts";
import { linkVersion, versionAt } from "../read-file.ts";
import { foldersTo, isPlainPath } from "../relative-path.ts";
import { statsAt } from "../stats.ts";
import type { WalkStep } from "../walk.ts";
import type { StageLimits } from "./layout.ts";
import { findMoves } from "./moves.ts";
import { type StageState, scan } from "./scan.ts";

const NOTICES = {
  unseen: (paths: string) =>
    `What was written to ${paths} is not in the change: it would replace a file of yours that the agent could not see. To have one edited, attach it.`,
  spared: (paths: string) => `The change keeps ${paths}, since the place that it was moved to is taken.`,
  stranded: (paths: string) =>
    `The change moves or removes a folder, but not what the stage left out of it: ${paths}. Move or remove that yourself.`,
  output: (deleted: string, ignored: string) =>
    `The change deletes ${deleted}, and leaves out as build output the ignored ${ignored}.`,
};

export async function changesOf(state: StageState, also: Iterable<string>): Promise<FileChange[]> {
  const { layout, baseline, deliberate } = state;
  for (const path of also) if (isPlainPath(path, layout.platform)) deliberate.add(path);
  const pace = pacer();
  const missing = new Set([...baseline.entries.keys(), ...missingDependencies(state)]);
  const draft = new ChangeBuilder(state);
  const ignored: WalkStep[] = [];
  for (const { path, isFolder } of scan(state, (step) => ignored.push(step))) {
    if (pace.isDue()) await pace.rest();
    if (isFolder) continue;
    const isUntouched = baseline.isUntouched(path);
    const after = isUntouched ? null : stagedVersion(state, path);
    if (isUntouched || after) missing.delete(path);
    if (after) draft.compare(path, after);
  }
  for (const path of missing) {
    if (pace.isDue()) await pace.rest();
    draft.compare(path, null);
  }
  await followMoves(draft, ignored, state);
  const files = [...draft.changes.values()]
    .map((file) => withPrivateFolders(file, state))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  state.dropped = [...draft.unseen];
  if (state.dropped.length > 0) state.notify(NOTICES.unseen(some(state.dropped)));
  const stranded = strandedBy(files, state);
  if (stranded.length > 0) state.notify(NOTICES.stranded(some(stranded)));
  return files;
}

/** A change as it is being worked out. */
class ChangeBuilder {
  readonly changes = new Map<string, FileChange>();
  /** Written on the stage, but kept out of the change. */
  readonly unseen = new Set<string>();
  readonly #state: StageState;
  #bytes = 0;

  constructor(state: StageState) {
    this.#state = state;
  }

  compare(path: string, after: FileVersion | null): void {
    const state = this.#state;
    if (isUnseen(state, path)) {
      this.unseen.add(path);
      return;
    }
    const before = state.baseline.original(path) ?? unstagedVersion(state, path);
    if (isSameVersion(before, after)) return;
    this.changes.set(path, { path, before, after });
    this.#bytes += (before?.bytes.length ?? 0) + (after?.bytes.length ?? 0);
    checkLimits(this.changes.size, this.#bytes, state.limits);
  }
}

/** Half of a move would be a loss, so a moved file counts even where it is ignored, or else its source stays. */
async function followMoves(
  draft: ChangeBuilder,
  ignored: readonly WalkStep[],
  state: StageState,
): Promise<void> {
  const { changes, unseen } = draft;
  const { moves, gone, suspects } = await findMoves([...changes.values()], { ignored, unseen }, state);
  for (const { path } of moves) draft.compare(path, stagedVersion(state, path));
  const spared = new Set(moves.flatMap(({ path, from }) => (unseen.has(path) ? from : [])));
  for (const path of spared) changes.delete(path);
  if (spared.size > 0) state.notify(NOTICES.spared(some([...spared])));

  const output = suspects.filter((path) => !changes.has(path));
  if (gone.length > 0 && output.length > 0) state.notify(NOTICES.output(some(gone), some(output)));
}

/** A change lists only files, so those in a new folder carry its mode if that keeps anyone out. */
function withPrivateFolders(file: FileChange, { layout, baseline }: StageState): FileChange {
  const closed = foldersTo(file.path)
    .filter((folder) => !baseline.folders.has(folder))
    .map((folder) => [folder, (statsAt(join(layout.stage, folder))?.mode ?? 0o777) & 0o777] as const)
    .filter(([, mode]) => (mode & 0o044) !== 0o044);
  if (!file.after || closed.length === 0) return file;
  return { ...file, after: { ...file.after, privateFolders: Object.fromEntries(closed) } };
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

/**
 * The user's file at a path that was not copied. One that is newer than the stage counts as nothing, so that
 * applying the change conflicts with it.
 */
function unstagedVersion(
  { layout, limits, baseline, skipped }: StageState,
  path: string,
): FileVersion | null {
  if (![...foldersTo(path), path].some((part) => skipped.has(part))) return null;
  const absolute = join(layout.workspace, path);
  const isOld = () => (statsAt(absolute)?.ctimeMs ?? Number.POSITIVE_INFINITY) < baseline.startedAt;
  if (realPathOf(dirname(absolute)) !== dirname(absolute) || !isOld()) return null;
  const version = versionAt(absolute, path, limits.changedFileBytes);
  return isOld() ? version : null;
}

/** Whether the user has something at a path that the stage was not given. */
export function isLeftOut({ layout, skipped, dependencies }: StageState, path: string): boolean {
  const isSkipped = [...foldersTo(path), path].some((part) => skipped.has(part) && !dependencies.has(part));
  return isSkipped && statsAt(join(layout.workspace, path)) !== undefined;
}

/**
 * Whether a write here would replace a file that the agent never saw. Even `echo >> file` would, with one line. A secret
 * file or an agent's configuration is not among them, since policy has to see that it was tried.
 */
function isUnseen(state: StageState, path: string): boolean {
  return isLeftOut(state, path) && !state.visibility.isSecret(path) && !state.leaveOut(path);
}

/** What the user has in a folder that the change empties, and that stays behind since it was never on the stage. */
function strandedBy(changes: readonly FileChange[], { baseline, skipped }: StageState): string[] {
  const deleted = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
  const emptied = new Set([...deleted].flatMap(foldersTo));
  if (emptied.size === 0) return [];
  for (const path of [...baseline.entries.keys(), ...changes.map(({ path }) => path)]) {
    if (!deleted.has(path)) for (const folder of foldersTo(path)) emptied.delete(folder);
  }
  return [...skipped].filter((path) => foldersTo(path).some((folder) => emptied.has(folder)));
}

/** Dependencies are not in the baseline, yet a file of theirs can be deleted on purpose. */
function missingDependencies({ layout, deliberate, dependencies }: StageState): string[] {
  return [...deliberate].filter(
    (path) =>
      [...foldersTo(path), path].some((part) => dependencies.has(part)) && !statsAt(join(layout.stage, path)),
  );
}
