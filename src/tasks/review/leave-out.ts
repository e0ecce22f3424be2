import { join, posix, resolve } from "node:path";
import ignore from "ignore";
import { parse } from "jsonc-parser";
import type { FileVersion } from "../../core/change.ts";
import { decodeText } from "../../core/text.ts";
import { explainPath } from "../../policy/paths.ts";
import { buildPolicy } from "../../policy/policy.ts";
import { tighteningSchema } from "../../policy/schema.ts";
import { requireSoundPolicies } from "../../runs/load-policy.ts";
import type { Run } from "../../runs/run.ts";
import { visibilityOf } from "../../runs/visibility.ts";
import { realPathOf } from "../../workspace/confine.ts";
import { isGenerated } from "../../workspace/generated.ts";
import { type ChangedPath, type GitComparison, listChanges } from "../../workspace/git/changes.ts";
import type { Repository } from "../../workspace/git/repository.ts";
import { readSides } from "../../workspace/git/sides.ts";
import { foldersTo, relativePath } from "../../workspace/relative-path.ts";
import { POLICY_FILES, WORKSPACE_POLICY } from "../../workspace/settings-files.ts";
import { statsAt } from "../../workspace/stats.ts";
import type { Omission } from "./omissions.ts";

type Matcher = (path: string) => boolean;
/** The first that holds gives the reason. */
type Condition = [reason: Omission["reason"] | undefined, holds: boolean];

/** A file that decides what is reviewed, and that is itself part of the change. */
interface RuleChange {
  /** From the workspace, so one above that starts with `../`. */
  path: string;
  name: string;
  /** Empty for a new file, and for one that could not be read. */
  before: string;
  /** Unset if it could not be read. */
  after?: string;
  /** A path from the workspace as one from this file's folder, if it lies under that. */
  within(path: string): string | undefined;
}

const RULE_FILES = [...POLICY_FILES, ".geminiignore", ".gitattributes"];

/**
 * Why a changed file is not sent, if it is not. A change has no say over its own review: what the rules hide either
 * before it or after it is withheld, and what only its own rules hide leaves the review incomplete.
 */
export async function reasonsToLeaveOut(
  run: Run,
  repository: Repository,
  comparison: GitComparison,
  changes: readonly ChangedPath[],
): Promise<(change: ChangedPath) => Omission["reason"] | undefined> {
  const workspace = repository.folder;
  const rules = await ruleChanges(repository, comparison, changes);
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
    const always: Condition[] = [
      ["secret", either((name) => now.isSecret(name))],
      ["denied", either(wasDenied)],
      [either(changeDenies) ? "self_hidden" : "denied", denied !== undefined],
      // Once git-crypt's line is gone, the plain text on disk would pass for an edit.
      ["filtered", typeof after === "string" && !isConverted && wasFiltered(from)],
      [obstacle, obstacle !== undefined && !isFolder],
    ];
    const unlessNamed: Condition[] = [
      ["ignored", either((name) => then.whyWithheld(name))],
      ["self_hidden", either((name) => now.whyWithheld(name))],
      ["self_hidden", isConverted && hasNewAttributes(path) && !wasConverted(path)],
      ["generated", isGenerated(path) && isGenerated(from)],
    ];
    return [...always, ...(comparison.paths.includes(path) ? [] : unlessNamed)].find(
      ([, holds]) => holds,
    )?.[0];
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

/** The changed rule files over `changes`, also those above the workspace or outside the paths that were named. */
async function ruleChanges(
  repository: Repository,
  comparison: GitComparison,
  changes: readonly ChangedPath[],
): Promise<RuleChange[]> {
  const { folder, prefix } = repository;
  const top = resolve(folder, "../".repeat(foldersTo(prefix).length));
  const changed = new Set(changes.flatMap(({ path, from }) => [prefix + path, prefix + from]));
  const rules = rulesOver(top, changed, [prefix, ...comparison.paths.map((path) => prefix + path)]);
  const paths = [...new Set(rules.flatMap(({ path, target }) => [path, target]))];
  const isAllListed = prefix === "" && comparison.paths.length === 0;
  if (paths.length === 0 || (isAllListed && !paths.some((path) => changed.has(path)))) return [];

  const whole = { ...repository, folder: top, prefix: "" };
  const texts = new Map<string, Pick<RuleChange, "before" | "after">>();
  const listed = await listChanges(whole, { ...comparison, renames: false, paths });
  for await (const file of readSides(listed, "stored"))
    texts.set(
      file.path,
      "reason" in file ? { before: "" } : { before: textOf(file.before), after: textOf(file.after) },
    );
  return rules.flatMap(({ path, target }) => {
    const sides = texts.get(path) ?? texts.get(target);
    if (!sides) return [];
    const name = posix.basename(path);
    const home = path.slice(0, -name.length);
    const within = (file: string) =>
      (prefix + file).startsWith(home) ? (prefix + file).slice(home.length) : undefined;
    // What a link says is not what the file behind it says.
    const after = path === target ? sides.after : texts.get(target)?.after;
    return { path: relativePath(folder, join(top, path)), name, before: sides.before, after, within };
  });
}

/** Each rule file that stands, or may have stood, in a folder over these files, with where it leads if it is a link. */
function rulesOver(top: string, files: ReadonlySet<string>, scopes: readonly string[]) {
  const inFoldersTo = (paths: readonly string[]) =>
    [...new Set([".", ...paths.flatMap(foldersTo)])].flatMap((folder) =>
      RULE_FILES.map((name) => posix.join(folder, name)),
    );
  if (files.size === 0) return [];
  const unlisted = new Set(inFoldersTo(scopes));
  return inFoldersTo([...files])
    .filter((path) => files.has(path) || unlisted.has(path) || statsAt(join(top, path)))
    .map((path) => {
      const target = relativePath(top, realPathOf(join(top, path)));
      return { path, target: posix.isAbsolute(target) || /^(\.\.(\/|$)|\w:|$)/.test(target) ? path : target };
    });
}

function textOf(version: FileVersion | null): string {
  return (version?.kind === "file" && decodeText(version.bytes)?.text) || "";
}
