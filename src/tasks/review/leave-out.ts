import ignore from "ignore";
import { parse } from "jsonc-parser";
import { explainPath } from "../../policy/paths.ts";
import { buildPolicy } from "../../policy/policy.ts";
import { tighteningSchema } from "../../policy/schema.ts";
import { requireSoundPolicies } from "../../runs/load-policy.ts";
import type { Run } from "../../runs/run.ts";
import { visibilityOf } from "../../runs/visibility.ts";
import { isGenerated } from "../../workspace/generated.ts";
import { requireWorkspace } from "../../workspace/roots.ts";
import { WORKSPACE_POLICY } from "../../workspace/settings-files.ts";
import type { Visibility } from "../../workspace/visibility.ts";
import { bare, parentOf } from "../../workspace/walk.ts";
import type { Omission } from "./omissions.ts";
import type { RuleFile } from "./rule-files.ts";
import type { ChangeSource } from "./source.ts";

type Matcher = (path: string) => boolean;
/** The first that holds gives the reason. */
type Condition = [reason: Omission["reason"] | undefined, holds: boolean];

/** What the rules before a change, after it and on disk keep from its review between them. */
interface ReviewRules {
  /** For the files that are no part of the change. */
  visibility: Visibility;
  whyLeftOut(change: ChangeSource["changes"][number]): Promise<Omission["reason"] | undefined>;
}

/**
 * A change has no say over its own review: what the rules hide either before it or after it is withheld, and what
 * only its own rules hide leaves the review incomplete. `paths` are those that were named.
 */
export async function reviewRules(
  rules: readonly RuleFile[],
  paths: readonly string[],
  run: Run,
): Promise<ReviewRules> {
  const workspace = requireWorkspace(run.workspace);
  const visibilityOn = (side: "before" | "after") => {
    const texts = rules.flatMap(({ path, [side]: text }) =>
      text === undefined ? [] : [[path, text] as const],
    );
    return visibilityOf(run, workspace, { hidingTexts: new Map(texts) });
  };
  const now = await visibilityOf(run, workspace);
  const [first, last] = [await visibilityOn("before"), await visibilityOn("after")];
  const anyOf = (name: string, matcherOf: (rule: RuleFile) => Matcher): Matcher => {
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
  const changeDenies = anyOf(WORKSPACE_POLICY, ({ after = "" }) => deniedBy(after));
  const hasUnreadPolicy = anyOf(
    WORKSPACE_POLICY,
    ({ after }) =>
      () =>
        after === undefined,
  );
  const hasNewAttributes = anyOf(".gitattributes", () => () => true);
  const wasConverted = anyOf(".gitattributes", ({ before }) =>
    given(/\s(filter|working-tree-encoding)=/, before),
  );
  const wasFiltered = anyOf(".gitattributes", ({ before }) => given(/\sfilter=/, before));

  const whyLeftOut: ReviewRules["whyLeftOut"] = async (change) => {
    const { path, from, after, obstacle, isConverted, isFromDisk = false } = change;
    if (isFromDisk) await now.learn(parentOf(from));
    const isFolder = obstacle === "missing_commit";
    const either = (matches: (name: string) => unknown) => [isFolder ? `${path}/` : path, from].some(matches);
    const denied = [path, from].find((name) => now.whyForbidden(name) === "denied");
    // A typo in a policy must not pass for a review that found nothing.
    if (denied) requireSoundPolicies(workspace, denied);
    const always: Condition[] = [
      ["secret", either((name) => now.isSecret(name))],
      ["denied", either(wasDenied)],
      ["self_hidden", either(changeDenies)],
      [either(hasUnreadPolicy) ? "self_hidden" : "denied", denied !== undefined],
      // Once git-crypt's line is gone, the plain text on disk would pass for an edit.
      ["filtered", typeof after === "string" && !isConverted && wasFiltered(from)],
      [obstacle, obstacle !== undefined && !isFolder],
    ];
    const hidden: Condition[] = [
      ["ignored", either((name) => first.whyWithheld(name))],
      ["self_hidden", either((name) => last.whyWithheld(name))],
      ["ignored", either((name) => now.whyWithheld(name))],
      ["ignored", isFromDisk && now.whyClosed(from) !== undefined],
    ];
    const unlessNamed: Condition[] = [
      ["self_hidden", isConverted && hasNewAttributes(path) && !wasConverted(path)],
      ["generated", isGenerated(path) && isGenerated(from)],
    ];
    // Only a calling model has roots, and it cannot widen its own reach by naming a file.
    const ifNamed = run.roots ? hidden : [];
    const conditions = [...always, ...(paths.includes(path) ? ifNamed : [...hidden, ...unlessNamed])];
    return conditions.find(([, holds]) => holds)?.[0];
  };
  const isDenied = (path: string) => wasDenied(bare(path)) || changeDenies(bare(path));
  const visibility = now.hiding(
    (path) => isDenied(path) || [first, last].some((side) => side.whyWithheld(path)),
  );
  return { visibility, whyLeftOut };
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
