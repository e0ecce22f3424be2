import { join, posix, resolve } from "node:path";
import type { FileVersion } from "../../core/change.ts";
import { decodeText } from "../../core/text.ts";
import { realPathOf } from "../../workspace/confine.ts";
import { type ChangedPath, type Comparison, listChanges } from "../../workspace/git-changes.ts";
import type { Repository } from "../../workspace/git-repository.ts";
import { readSides } from "../../workspace/git-sides.ts";
import { foldersTo, relativePath } from "../../workspace/relative-path.ts";
import { POLICY_FILES } from "../../workspace/settings-files.ts";
import { statsAt } from "../../workspace/stats.ts";

/** A file that decides what is reviewed, and that is itself part of the change. */
export interface RuleChange {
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

/** The changed rule files over `changes`, also those above the workspace or outside the paths that were named. */
export async function ruleChanges(
  repository: Repository,
  comparison: Comparison,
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
