import type { FileChange } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { type Decision, judge, type Policy } from "../policy/index.ts";
import { Diffs } from "./diffs.ts";

/** What policy has against a change, file by file and as a whole. */
export async function objectionsTo(
  policy: Policy,
  files: readonly FileChange[],
  diffs = new Diffs(policy.encodingOf),
): Promise<{ denied: Decision[]; held: Decision[] }> {
  const decisions: Decision[] = [];
  let changedLines = 0;
  for (const change of files) {
    const { added, removed } = await diffs.of(change);
    changedLines += added + removed;
    decisions.push(judge(policy, { kind: "edit", path: change.path, change, changedLines: added + removed }));
  }
  decisions.push(judge(policy, { kind: "change", files: files.length, changedLines }));
  return {
    denied: decisions.filter(({ verdict }) => verdict === "deny"),
    held: decisions.filter(({ verdict }) => verdict === "review"),
  };
}

/** The error for something that policy does not let happen now. */
export function refusalOf({ verdict, code = "policy_denied", reason }: Decision): GravlockError {
  return verdict === "review"
    ? new GravlockError(
        "needs_review",
        reason,
        "It cannot wait for a reviewer here, so leave it to the user.",
      )
    : new GravlockError(code, reason, "Do without it, or leave it to the user.");
}
