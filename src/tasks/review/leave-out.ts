import ignore from "ignore";
import { parse } from "jsonc-parser";
import { explainPath } from "../../policy/paths.ts";
import { buildPolicy } from "../../policy/policy.ts";
import { tighteningSchema } from "../../policy/schema.ts";
import { requireSoundPolicies } from "../../runs/load-policy.ts";
import type { Run } from "../../runs/run.ts";
import { visibilityOf } from "../../runs/visibility.ts";
import type { ChangedPath } from "../../workspace/git-changes.ts";
import { WORKSPACE_POLICY } from "../../workspace/settings-files.ts";
import type { Omission } from "./omissions.ts";
import type { RuleChange } from "./rule-changes.ts";

type Matcher = (path: string) => boolean;
/** The first that holds gives the reason. */
type Test = [reason: Omission["reason"] | undefined, holds: boolean];

const GENERATED =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go\.sum)$|\.(lock|min\.js|min\.css|js\.map|css\.map)$/;

/**
 * Why a changed file is not sent, if it is not. A change has no say over its own review: what the rules hide either
 * before it or after it is withheld, and what only its own rules hide leaves the review incomplete.
 */
export async function reasonsToLeaveOut(
  run: Run,
  { workspace, named, rules }: { workspace: string; named: readonly string[]; rules: readonly RuleChange[] },
): Promise<(change: ChangedPath) => Omission["reason"] | undefined> {
  const hidingTexts = new Map(rules.map(({ path, before }) => [path, before]));
  const [now, then] = [
    await visibilityOf(run, workspace),
    await visibilityOf(run, workspace, { hidingTexts }),
  ];
  const anyOf = (name: string, matcherOf: (rule: RuleChange) => Matcher): Matcher => {
    const all = rules
      .filter((rule) => rule.name === name)
      .map((rule) => ({ ...rule, matches: matcherOf(rule) }));
    return (path) =>
      all.some(({ within, matches }) => {
        const inner = within(path);
        return inner !== undefined && matches(inner);
      });
  };
  const wasDenied = anyOf(WORKSPACE_POLICY, ({ before }) => deniedBy(before));
  const changeDenies = anyOf(WORKSPACE_POLICY, ({ after }) =>
    after === undefined ? () => true : deniedBy(after),
  );
  const hasNewAttributes = anyOf(".gitattributes", () => () => true);
  const wasConverted = anyOf(".gitattributes", ({ before }) =>
    given(/\s(filter|working-tree-encoding)=/, before),
  );
  const wasFiltered = anyOf(".gitattributes", ({ before }) => given(/\sfilter=/, before));

  return ({ path, from, after, obstacle, isConverted }) => {
    const isFolder = obstacle === "missing_commit";
    const either = (matches: (name: string) => unknown) => [isFolder ? `${path}/` : path, from].some(matches);
    const denied = [path, from].find((name) => now.whyForbidden(name) === "denied");
    // A typo in a policy must not pass for a review that found nothing.
    if (denied) requireSoundPolicies(workspace, denied);
    const always: Test[] = [
      ["secret", either((name) => now.isSecret(name))],
      ["denied", either(wasDenied)],
      [either(changeDenies) ? "self_hidden" : "denied", denied !== undefined],
      // Once git-crypt's line is gone, the plain text on disk would pass for an edit.
      ["filtered", typeof after === "string" && !isConverted && wasFiltered(from)],
      [obstacle, obstacle !== undefined && !isFolder],
    ];
    const unlessNamed: Test[] = [
      ["ignored", either((name) => then.whyWithheld(name))],
      ["self_hidden", either((name) => now.whyWithheld(name))],
      ["self_hidden", isConverted && hasNewAttributes(path) && !wasConverted(path)],
      ["generated", GENERATED.test(path) && GENERATED.test(from)],
    ];
    return [...always, ...(named.includes(path) ? [] : unlessNamed)].find(([, holds]) => holds)?.[0];
  };
}

/** What the text of a `.gravlock.json` forbids reading. A broken one forbids nothing. */
function deniedBy(text: string): Matcher {
  const data = tighteningSchema.safeParse(parse(text)?.policy).data ?? {};
  const policy = buildPolicy({ around: [{ name: WORKSPACE_POLICY, data, prefix: "" }] });
  return (path) =>
    explainPath(policy, path, "read").some(
      ({ verdict, code }) => verdict !== "allow" && code !== "protected_path",
    );
}

/** The paths to which the text of a `.gitattributes` gives an attribute. */
function given(attribute: RegExp, text: string): Matcher {
  const lines = text.split("\n").filter((line) => attribute.test(line));
  const patterns = ignore({ allowRelativePaths: true }).add(
    lines.flatMap((line) => line.trim().split(/\s/, 1)),
  );
  return (path) => patterns.ignores(path);
}
