import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FileChange } from "../../core/change.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { listed } from "../../core/wording.ts";
import { type StoredEntry, treeEntries } from "./changes.ts";
import { commitOf, openRepository, type Repository } from "./repository.ts";
import { type Git, gitFields, gitOutput, runGit } from "./run.ts";

/** A branch that has yet to be made, and the commit that it is to start from. */
export interface NewBranch {
  repository: Repository;
  name: string;
  head: string;
  /** What that has in the workspace, by normalized path, since macOS and git may spell an accent differently. */
  entries: ReadonlyMap<string, StoredEntry>;
}

const WRITING = [
  // Plumbing runs hooks too: post-index-change and reference-transaction.
  "core.hooksPath=/dev/null",
  // So that a power cut cannot leave a ref whose objects are empty.
  "core.fsync=committed",
  "i18n.commitEncoding=UTF-8",
];
/** The temporary index is one plain file, which lists everything and trusts nothing on disk. */
const PLAIN_INDEX = ["core.splitIndex", "core.sparseCheckout", "index.sparse", "core.ignoreStat"].map(
  (setting) => `${setting}=false`,
);

/** Throws unless a branch of this name can be made here. It only reads. */
export async function planBranch(git: Git, name: string): Promise<NewBranch> {
  const opened = await openRepository(git).catch((error) => {
    if (toGravlockError(error).code !== "invalid_usage") throw error;
    throw new GravlockError("invalid_usage", error.reason, "Leave out --branch to apply it to the files.");
  });
  const repository = { ...opened, config: [...(opened.config ?? []), ...WRITING] };
  await requireFreeName(repository, name);
  const head = await commitOf(repository, "HEAD");
  if (!head)
    throw new GravlockError("not_applicable", "HEAD has no commit to branch from.", "Make a first commit.");
  for (const identity of ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]) {
    if ((await runGit(repository, ["var", identity])).code === 0) continue;
    const remedy = "Set user.name and user.email with `git config`.";
    throw new GravlockError("invalid_settings", "git does not know whose commit this would be.", remedy);
  }
  const listing = await treeEntries(repository, head, []);
  const entries = new Map(listing.flatMap(({ path, entry }) => (entry ? [[path.normalize(), entry]] : [])));
  return { repository, name, head, entries };
}

/**
 * Stores HEAD's tree with these files in it, and gives its id and the files that git would have ignored. They are
 * added from a temporary working tree, so that git converts line endings and encodings by its own rules.
 */
export async function writeTree(
  { repository, head }: NewBranch,
  files: readonly FileChange[],
): Promise<{ tree: string; ignored: string[] }> {
  const scratch = repository.system.scratch("branch");
  try {
    const config = [...(repository.config ?? []), ...PLAIN_INDEX];
    const indexed = { ...repository, config, index: join(scratch.path, "index") };
    await write(indexed, ["read-tree", head]);
    await addFiles({ ...indexed, workTree: join(scratch.path, "files") }, files);
    const list = async (...options: string[]) => {
      const paths = await gitFields(indexed, ["ls-files", "-z", "--cached", ...options]);
      return new Set(paths.map((path) => path.normalize()));
    };
    const [all, ignored] = [await list(), await list("--ignored", "--exclude-standard")];
    const added = files.flatMap(({ path, before, after }) => (after && !before ? path : []));
    // update-index passes over a name such as GIT~1, and still exits with 0.
    const dropped = added.filter((path) => !all.has(path.normalize()));
    if (dropped.length > 0) throw cannotCommit(`git does not take the name of ${listed(dropped)}.`);
    // A partial clone need not have the files that stay as they are.
    const tree = await write(indexed, ["write-tree", "--missing-ok"]);
    if (tree === (await write(repository, ["rev-parse", `${head}^{tree}`])))
      throw new GravlockError(
        "not_applicable",
        "HEAD already has the change.",
        "There is nothing to commit.",
      );
    return { tree, ignored: added.filter((path) => ignored.has(path.normalize())) };
  } catch (error) {
    throw toGravlockError(error);
  } finally {
    await scratch.remove();
  }
}

/** Stores a commit that no ref leads to yet. Signing would run a program of the repository's choosing. */
export function writeCommit({ repository, head }: NewBranch, tree: string, message: string): Promise<string> {
  return write(repository, ["commit-tree", "--no-gpg-sign", "-p", head, tree], message);
}

/** The one step that the user can see. The empty old value has git refuse if the name was taken meanwhile. */
export async function createBranch({ repository, name }: NewBranch, commit: string): Promise<void> {
  await requireFreeName(repository, name);
  // Stopped halfway, git might leave its lock behind, or a branch that we would not report.
  const unstoppable = { ...repository, signal: undefined };
  await write(unstoppable, [
    "update-ref",
    "--no-deref",
    "-m",
    "gravlock apply",
    `refs/heads/${name}`,
    commit,
    "",
  ]);
}

/** A filter is a program that the repository names. Without it, a file meant for LFS or git-crypt would go in bare. */
export async function requireUnfiltered(git: Git, paths: readonly string[]): Promise<void> {
  const fields = await gitFields(git, ["check-attr", "-z", "--stdin", "filter"], zeroEnded(paths));
  const filtered = paths.flatMap((path, at) => {
    const filter = fields[3 * at + 2];
    return filter === "unspecified" || filter === "unset" ? [] : `${path} (${filter})`;
  });
  if (filtered.length > 0)
    throw cannotCommit(`gravlock runs no git filter, and one is set for ${listed(filtered)}.`);
}

export function cannotCommit(reason: string): GravlockError {
  const remedy = "No branch was made. Apply the change to the files, and commit it with git.";
  return new GravlockError("unsupported", reason, remedy);
}

async function addFiles(git: Repository & { workTree: string }, files: readonly FileChange[]): Promise<void> {
  const update = (options: string[], paths: readonly string[]) =>
    paths.length > 0 && write(git, ["update-index", "-z", ...options], zeroEnded(paths));
  const fromTop = files.map((file) => ({ ...file, path: git.prefix + file.path }));
  mkdirSync(git.workTree);
  const gone = fromTop.filter(({ before, after }) => before && before.kind !== after?.kind);
  await update(
    ["--force-remove", "--stdin"],
    gone.map(({ path }) => path),
  );

  const links: string[] = [];
  const byMode: Record<"+x" | "-x", string[]> = { "+x": [], "-x": [] };
  for (const { path, after } of fromTop) {
    if (after?.kind === "symlink") {
      // Windows may not let us make a link.
      const id = await write(git, ["hash-object", "-w", "--no-filters", "--stdin"], after.bytes);
      links.push(`120000 ${id}\t${path}`);
    } else if (after) {
      mkdirSync(dirname(join(git.workTree, path)), { recursive: true });
      writeFileSync(join(git.workTree, path), after.bytes, { flag: "wx" });
      byMode[after.mode & 0o100 ? "+x" : "-x"].push(path);
    }
  }
  await requireUnfiltered(git, Object.values(byMode).flat());
  await update(["--index-info"], links);
  for (const [mode, paths] of Object.entries(byMode))
    await update(["--add", `--chmod=${mode}`, "--stdin"], paths);
}

async function requireFreeName(git: Git, name: string): Promise<void> {
  // git would expand a name such as @{-1}, and takes "@" although no command can then name it.
  const checked = /^@$|\p{Cc}/u.test(name)
    ? undefined
    : await runGit(git, ["check-ref-format", "--branch", name]);
  if (checked?.code !== 0 || checked.stdout.toString().normalize() !== `${name.normalize()}\n`) {
    const remedy = "Give a name such as fix/empty-list.";
    throw new GravlockError("invalid_usage", `${JSON.stringify(name)} is not a valid branch name.`, remedy);
  }
  // Where file names ignore case, a new ref would hide a packed one. And no ref can be the folder of another.
  const folded = (ref: string) => `${ref.normalize().toLowerCase()}/`;
  const branches = await gitOutput(git, ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"]);
  const clash = branches
    .toString()
    .split("\n")
    .find((other) => folded(other).startsWith(folded(name)) || folded(name).startsWith(folded(other)));
  // A branch called origin/main or v1.0 would change what that name means.
  if (!clash && !(await commitOf(git, name))) return;
  const reason = clash ? `There is already a branch ${clash}.` : `${name} already names a tag or a commit.`;
  throw new GravlockError("already_exists", reason, "Choose another name.");
}

async function write(git: Git, args: readonly string[], input?: string | Uint8Array): Promise<string> {
  const { code, stdout, complaint } = await runGit(git, args, input);
  if (code === 0) return stdout.toString().trim();
  const reason = `git ${args[0]} failed: ${complaint || "it gave no reason."}`;
  throw new GravlockError(
    "io_error",
    reason,
    "No branch was made, and the change is kept. Mend that and try again.",
  );
}

function zeroEnded(paths: readonly string[]): string {
  return paths.map((path) => `${path}\0`).join("");
}
