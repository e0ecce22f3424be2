import { GravlockError } from "../../core/errors.ts";
import { commitOf, emptyTree, FETCH_HISTORY, mergeBase, requireCommit } from "./repository.ts";
import { type Git, gitOutput } from "./run.ts";

interface CommitRange {
  /** A commit or, before the first one, the empty tree. */
  start: string;
  end: string;
  /** Whether it is one merge, taken against its first parent. */
  isMerge: boolean;
}

/** The ends of one commit's change or, for `A..B`, of the change that B's commits have made since it left A. */
export async function commitRange(git: Git, typed: string): Promise<CommitRange> {
  const [, from, to] = /^(.*?)\.{2,3}(.*)$/s.exec(typed) ?? [];
  if (from === undefined) return oneCommit(git, typed);
  const [first, last] = [from || "HEAD", to || "HEAD"];
  const [other, end] = [await requireCommit(git, first), await requireCommit(git, last)];
  const start = await mergeBase(git, [other, end], `${first} and ${last}`);
  // With its ends swapped, a range would pass as one with nothing wrong in it.
  if (start !== end || other === end) return { start, end, isMerge: false };
  const reason = `${typed} holds no commit, since ${first} already has all of ${last}.`;
  throw new GravlockError("invalid_usage", reason, `Put the older end first: ${last}..${first}.`);
}

/** The messages of the newest commits in a range that touch any of these paths, newest first. */
export async function commitMessages(
  git: Git,
  { start, end }: Pick<CommitRange, "start" | "end">,
  { paths, most }: { paths: readonly string[]; most: number },
): Promise<{ id: string; text: string }[]> {
  const named = paths.filter((path) => !/[\r\n]/.test(path));
  if (named.length === 0) return [];
  // `git log` would run the repository's program to check signatures.
  const args = ["rev-list", `--max-count=${most}`, "--full-history", "--encoding=UTF-8", "--format=%B%x00"];
  const output = await gitOutput(
    git,
    [...args, "--stdin"],
    [end, `^${start}`, "--", ...named, ""].join("\n"),
  );
  const records = output.toString().matchAll(/commit (\w+)\n([^\0]*)\0/g);
  return Array.from(records, ([, id = "", text = ""]) => ({ id, text: text.trim() }));
}

async function oneCommit(git: Git, ref: string): Promise<CommitRange> {
  const end = await requireCommit(git, ref);
  // Elsewhere git passes off a shallow clone's oldest commit as a root, and so the whole project as its change.
  const [header = ""] = (await gitOutput(git, ["cat-file", "commit", end])).toString().split("\n\n", 1);
  const [parent, ...others] = Array.from(header.matchAll(/^parent (\w+)$/gm), ([, id]) => id);
  const start = parent ? await commitOf(git, parent) : await emptyTree(git);
  if (start) return { start, end, isMerge: others.length > 0 };
  throw new GravlockError("invalid_usage", `The parent of ${ref} is not in this repository.`, FETCH_HISTORY);
}
