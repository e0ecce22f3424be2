import { GravlockError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import { grouped } from "../core/wording.ts";
import { gitFields, gitOutput } from "./git.ts";
import type { Repository } from "./git-repository.ts";

/** An entry of a tree or of the index. */
export interface Stored {
  mode: number;
  id: string;
}

/** A path that may have changed. Paths are from the folder that git ran in, and none lies outside it. */
export interface GitChange {
  path: string;
  /** Its earlier path, which differs after a rename. */
  from: string;
  before: Stored | null;
  /** Only the disk can tell what is at a `modified` or `untracked` path now. */
  after: Stored | null | "modified" | "untracked";
  /** Why its two sides cannot be compared, if they cannot. */
  obstacle?: "submodule" | "unmerged" | "filtered";
}

export interface Comparison {
  /** The id of a commit or a tree. */
  start: string;
  /** Whether to stop at the index, and leave out the working tree. */
  staged: boolean;
  paths: readonly string[];
}

const SUBMODULE_MODE = 0o160000;
const MAX_LISTED_PATHS = 100_000;
const MAX_LIST_BYTES = 16 * MIB;

/**
 * What differs, sorted by path. This is all plumbing, since `git diff` rewrites the index and runs
 * the repository's diff programs, and `git status` runs git again in each submodule.
 */
export async function listChanges(repository: Repository, comparison: Comparison): Promise<GitChange[]> {
  const changes = await indexChanges(repository, comparison);
  if (!comparison.staged) {
    const { paths } = comparison;
    const renamedOut = [...changes.keys()].filter((path) => !isUnder(paths, path));
    await addWorkingTree(repository, [...paths, ...renamedOut], changes);
    await markFiltered(repository, changes);
  }
  return [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

async function indexChanges(
  repository: Repository,
  { start, staged, paths }: Comparison,
): Promise<Map<string, GitChange>> {
  const options = ["--cached", "--raw", "-z", "--no-abbrev", "--relative", "-M", "--ignore-submodules=none"];
  if (staged) options.push("--ita-invisible-in-index");
  // Given the paths, git would take a secret file that was renamed into them for a new file.
  const fields = (await listing(repository, ["diff-index", ...options, start, "--"], 2)).values();
  const changes = new Map<string, GitChange>();
  for (const record of fields) {
    const [oldMode, newMode, oldId, newId, status = ""] = record.slice(1).split(" ");
    const from = fields.next().value ?? "";
    const path = status.startsWith("R") ? (fields.next().value ?? "") : from;
    const [before, after] = [stored(oldMode, oldId), stored(newMode, newId)];
    const obstacle = status === "U" && staged ? "unmerged" : submoduleIn(before, after);
    if (isUnder(paths, path) || isUnder(paths, from))
      changes.set(path, { path, from, before, after, obstacle });
  }
  return changes;
}

async function addWorkingTree(
  repository: Repository,
  paths: readonly string[],
  changes: Map<string, GitChange>,
): Promise<void> {
  const list = (...options: string[]) =>
    listing(repository, ["ls-files", "-z", ...options, "--", ...paths], 1);
  const [modified, untracked] = await Promise.all([
    list("--modified", "--stage"),
    list("--others", "--exclude-standard"),
  ]);
  for (const record of modified) {
    const path = record.slice(record.indexOf("\t") + 1);
    const before = stored(...record.split(" ", 2));
    const change = changes.get(path) ?? { path, from: path, before, obstacle: submoduleIn(before) };
    changes.set(path, { ...change, after: "modified" });
  }
  for (const name of untracked) {
    // Only a repository inside this one is listed as a folder.
    const path = name.replace(/\/$/, "");
    const before = changes.get(path)?.before ?? null;
    const obstacle = path === name ? submoduleIn(before) : "submodule";
    changes.set(path, { path, from: path, before, after: "untracked", obstacle });
  }
}

/** Under git-lfs or git-crypt the disk holds something other than what is committed, and perhaps a secret. */
async function markFiltered(repository: Repository, changes: Map<string, GitChange>): Promise<void> {
  if (repository.filters.size === 0) return;
  const names = [...changes.keys()].map((path) => `${path}\0`).join("");
  const fields = await gitFields(repository, ["check-attr", "-z", "--stdin", "filter"], names);
  for (const [at, change] of [...changes.values()].entries()) {
    if (repository.filters.has(fields[3 * at + 2] ?? "")) change.obstacle ??= "filtered";
  }
}

/** The fields of a list that nothing else bounds, as when a folder of dependencies is not ignored. */
async function listing(repository: Repository, args: string[], fieldsPerPath: number): Promise<string[]> {
  const output = await gitOutput({ ...repository, maxOutputBytes: MAX_LIST_BYTES }, args);
  const most = MAX_LISTED_PATHS * fieldsPerPath;
  const fields = output
    .toString()
    .split("\0", most + 2)
    .slice(0, -1);
  if (fields.length <= most) return fields;
  const reason = `git lists over ${grouped(MAX_LISTED_PATHS)} changed paths.`;
  throw new GravlockError(
    "too_large",
    reason,
    "Review less at once, or list generated folders in .gitignore.",
  );
}

/** No paths means all. macOS may spell an accent in two code points where git uses one. */
export function isUnder(paths: readonly string[], path: string): boolean {
  const holds = (named: string) =>
    named === "." || `${path}/`.normalize().startsWith(`${named}/`.normalize());
  return paths.length === 0 || paths.some(holds);
}

function stored(mode = "0", id = ""): Stored | null {
  return Number(mode) === 0 ? null : { mode: Number.parseInt(mode, 8), id };
}

function submoduleIn(...sides: (Stored | null)[]): "submodule" | undefined {
  return sides.some((side) => side?.mode === SUBMODULE_MODE) ? "submodule" : undefined;
}
