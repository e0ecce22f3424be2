import { dirname, isAbsolute, resolve } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { realPathOf } from "../confine.ts";
import { type Git, gitFields, gitOutput, runGit } from "./run.ts";

/** A working tree in which git can compare files without running anything of the repository's. */
export interface Repository extends Git {
  /** The names of its filters, all switched off. */
  filters: ReadonlySet<string>;
  /** Whether the executable bits on disk mean anything. */
  hasModes: boolean;
  /** The way from the top of the working tree to `folder`. It is empty, or ends with a slash. */
  prefix: string;
  /** Likewise from the workspace to `folder`, which differ in a submodule. */
  mount: string;
}

export const FETCH_HISTORY = "In a shallow clone, fetch more history: git fetch --unshallow.";

export async function openRepository(git: Git): Promise<Repository> {
  const found = await runGit(git, [
    "rev-parse",
    "--is-inside-work-tree",
    "--absolute-git-dir",
    "--show-prefix",
  ]);
  const [inside, gitFolder = "", prefix = ""] = found.stdout.toString().split("\n");
  if (inside !== "true") {
    const reason = `${git.folder} is not in a git working tree.${found.complaint && `\n${found.complaint}`}`;
    throw new GravlockError(
      "invalid_usage",
      reason,
      "Name a repository as the workspace, or ask about the files.",
    );
  }
  const settings = await gitFields(git, ["config", "-z", "--list"]);
  const filters = new Set(
    settings.flatMap((setting) => /^filter\.([^\n]*)\.(?:clean|smudge|process)\n/.exec(setting)?.[1] ?? []),
  );
  const fileMode = settings.findLast((setting) => setting.startsWith("core.filemode\n")) ?? "";
  return {
    ...git,
    config: [...filters].flatMap(switchedOff),
    index: hookIndex(git, gitFolder),
    filters,
    hasModes: !/\n(false|no|off|0)$/i.test(fileMode),
    prefix,
    mount: "",
  };
}

/** What to compare with: the merge base with `base`, or HEAD, or the empty tree before the first commit. */
export async function startingPoint(git: Git, base: string | undefined): Promise<string> {
  const head = await commitOf(git, "HEAD");
  if (base === undefined) return head ?? emptyTree(git);
  return mergeBase(git, [await requireCommit(git, base), head], `${base} and HEAD`);
}

export async function emptyTree(git: Git): Promise<string> {
  return (await gitOutput(git, ["hash-object", "-t", "tree", "--stdin"])).toString().trim();
}

/** `names` is what the user calls the two. */
export async function mergeBase(
  git: Git,
  [one, other]: [string, string | undefined],
  names: string,
): Promise<string> {
  const shared = other && (await runGit(git, ["merge-base", one, other])).stdout.toString().trim();
  if (shared) return shared;
  throw new GravlockError("invalid_usage", `${names} have no commit in common.`, FETCH_HISTORY);
}

export async function requireCommit(git: Git, ref: string): Promise<string> {
  const commit = await commitOf(git, ref);
  if (commit) return commit;
  const reason = `${JSON.stringify(ref)} is not a commit in this repository.`;
  const remedy = "Give one branch, tag or commit, and fetch it first if need be.";
  throw new GravlockError("invalid_usage", reason, remedy);
}

/** The ref goes in on stdin, where nothing can be an option. */
export async function commitOf(git: Git, ref: string): Promise<string | undefined> {
  if (/\p{Cc}/u.test(ref)) return undefined;
  const { stdout } = await runGit(git, ["cat-file", "--batch-check"], `${ref}^{commit}\n`);
  return /^([0-9a-f]+) commit \d+\n$/.exec(stdout.toString())?.[1];
}

function switchedOff(filter: string): string[] {
  if (!/[=\ufffd]/.test(filter))
    return ["clean=", "smudge=", "process=", "required=false"].map((end) => `filter.${filter}.${end}`);
  // `-c` ends a name at its first "=", and a name that is not UTF-8 reaches us altered.
  const reason = `git has a filter named ${JSON.stringify(filter)}, which cannot be switched off.`;
  throw new GravlockError("unsupported", reason, 'Give it a plain name, with no "=", in your git config.');
}

/** `git commit -a` stages into an index of its own, and names that to its hooks. */
function hookIndex({ system }: Git, gitFolder: string): string | undefined {
  const index = system.host.env.GIT_INDEX_FILE;
  const isOurs = index && isAbsolute(index) && realPathOf(dirname(index)) === realPathOf(resolve(gitFolder));
  return isOurs ? index : undefined;
}
