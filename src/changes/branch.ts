import { join } from "node:path";
import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import type { EncodingOf } from "../core/text.ts";
import { listed } from "../core/wording.ts";
import type { Change } from "../ledger/ledger.ts";
import { readBlobs, readCheckedOut } from "../workspace/git/blobs.ts";
import { type ChangedPath, isOnDisk, listChanges } from "../workspace/git/changes.ts";
import { cannotCommit, type NewBranch, requireUnfiltered } from "../workspace/git/new-branch.ts";
import type { Repository } from "../workspace/git/repository.ts";
import { gitFields, runGit } from "../workspace/git/run.ts";
import { readSides } from "../workspace/git/sides.ts";
import { foldersTo } from "../workspace/relative-path.ts";
import { statsAt } from "../workspace/stats.ts";
import { type Merge, mergeChange } from "./merge.ts";
import { requireSound } from "./write/plan.ts";

type HeadEntries = NewBranch["entries"];

const SYMLINK_MODE = 0o120000;

/** Merges a change three ways with HEAD's version of its files, or throws what is in the way. It only reads. */
export async function ontoHead(
  branch: NewBranch,
  { run, files }: Pick<Change, "run" | "files">,
  encodingOf: EncodingOf,
): Promise<Merge> {
  const { repository, entries } = branch;
  requireSound(files, repository.system.host.platform);
  await requireUnfiltered(
    repository,
    files.map(({ path }) => path),
  );
  requireOwnFiles(repository, files, entries);

  const versions = await versionsIn(repository, files, entries);
  const lacking = files.filter(({ path, before }) => before && !versions.has(path));
  if (lacking.length > 0) throw overlap(run, `HEAD does not have ${listed(lacking.map(({ path }) => path))}`);
  const blocked = blockedIn(entries, files);
  if (blocked.length > 0) throw overlap(run, `HEAD has a file or folder in the way of ${listed(blocked)}`);
  const merge = await mergeChange(files, (path) => versions.get(path) ?? null, encodingOf);
  const places = merge.conflicts.map(({ path, detail }) => `${path} ${detail}`);
  if (places.length > 0) throw overlap(run, `it overlaps other edits in ${listed(places)}`);
  return merge;
}

/** The change that sets all uncommitted work aside. `unread` is where it cannot, such as an edit in LFS. */
export async function wayToHead({
  repository,
  head,
  entries,
}: NewBranch): Promise<{ toHead: FileChange[]; unread: string[] }> {
  const changes = await listChanges(repository, { start: head, staged: false, renames: false, paths: [] });
  const byPath = new Map<string, ChangedPath>(changes.map((change) => [change.path, change]));
  // Git keeps quiet about edits under assume-unchanged and skip-worktree, but a check would see them.
  for (const record of await gitFields(repository, ["ls-files", "-z", "-v"])) {
    const path = record.slice(2);
    if (!/^[hsS]/.test(record) || !isOnDisk(repository.folder, path)) continue;
    const before = entries.get(path.normalize()) ?? null;
    const unfiltered = { isFiltered: false, isConverted: false };
    byPath.set(path, { path, from: path, before, after: "modified", ...unfiltered, repository });
  }
  const toHead: FileChange[] = [];
  const unread: string[] = [];
  for await (const file of readSides([...byPath.values()], "checked out")) {
    if ("reason" in file) unread.push(file.path);
    else toHead.push({ path: file.path, before: file.after, after: file.before });
  }
  return { toHead, unread };
}

function overlap(run: string, detail: string): GravlockError {
  const remedy = `No branch was made. Commit the work that it builds on first, or apply it to the files: gravlock apply ${run}`;
  return new GravlockError("conflict", `Change ${run} does not fit on HEAD: ${detail}.`, remedy);
}

function requireOwnFiles({ folder }: Repository, files: readonly FileChange[], entries: HeadEntries): void {
  const isRepository = (path: string) =>
    entries.get(path.normalize())?.mode === 0o160000 || statsAt(join(folder, path, ".git")) !== undefined;
  const inner = [...new Set(files.flatMap(({ path }) => [...foldersTo(path), path]))].filter(isRepository);
  if (inner.length > 0) throw cannotCommit(`The change reaches into another repository: ${listed(inner)}.`);
}

/** The new files that would take the place of something in HEAD that the change does not delete. */
function blockedIn(entries: HeadEntries, files: readonly FileChange[]): string[] {
  const kept = new Set(entries.keys());
  for (const { path, after } of files) if (!after) kept.delete(path.normalize());
  const folders = new Set([...kept].flatMap(foldersTo));
  return files
    .flatMap(({ path, after }) => (after ? path.normalize() : []))
    .filter((path) => folders.has(path) || foldersTo(path).some((folder) => kept.has(folder)));
}

/** HEAD's version of each file, with the line endings that the change found it with. */
async function versionsIn(
  repository: Repository,
  files: readonly FileChange[],
  entries: HeadEntries,
): Promise<Map<string, FileVersion>> {
  const known = files.flatMap((file) => {
    const entry = entries.get(file.path.normalize());
    return entry ? { ...entry, file, path: repository.prefix + file.path } : [];
  });
  const [stored, checkedOut] = [await readBlobs(repository, known), await readCheckedOut(repository, known)];
  const versions = new Map<string, FileVersion>();
  for (const [at, { file, mode, id }] of known.entries()) {
    const [raw = Buffer.alloc(0), converted = raw] = [stored[at], checkedOut[at]];
    const isAlike = async (bytes: Buffer) =>
      bytes.equals(raw) || bytes.equals(converted) || (await idOf(repository, file.path, bytes)) === id;
    const isLink = mode === SYMLINK_MODE;
    const bytes = isLink
      ? raw
      : await closestTo(Buffer.from(file.before?.bytes ?? converted), converted, isAlike);
    versions.set(file.path, versionOf(isLink ? "symlink" : "file", bytes, isLink ? 0o777 : mode));
  }
  return versions;
}

/** Where git converts line endings, it takes either kind on disk for the same file. A merge would not. */
async function closestTo(
  found: Buffer,
  checkedOut: Buffer,
  isAlike: (bytes: Buffer) => Promise<boolean>,
): Promise<Buffer> {
  if (await isAlike(found)) return found;
  const ending = found.includes("\r\n") ? "\r\n" : "\n";
  const respelt = Buffer.from(checkedOut.toString("latin1").replace(/\r?\n/g, ending), "latin1");
  return (await isAlike(respelt)) ? respelt : checkedOut;
}

async function idOf(repository: Repository, path: string, bytes: Buffer): Promise<string> {
  return (await runGit(repository, ["hash-object", "--stdin", `--path=${path}`], bytes)).stdout
    .toString()
    .trim();
}
