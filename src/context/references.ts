import { existsSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { isInside } from "../workspace/confine.ts";
import type { Mention } from "./mentions.ts";
import { isAlias, isPathLike, isSurelyPath } from "./path-like.ts";
import { globTarget, literalTarget, type Target } from "./target.ts";

/** A request for files, from the prompt or from `files`. */
export interface Reference {
  name: string;
  target: Target | undefined;
  /** What it costs to match nothing. */
  ifMissing: "error" | "notice" | "nothing";
}

/** Looks up every entry of `files` and every mention. One that leads outside the workspace throws. */
export function resolveReferences(
  host: Host,
  root: string,
  files: readonly string[],
  mentions: readonly Mention[],
): Reference[] {
  const isFolder = (name: string) => existsSync(join(root, name, "/"));
  return [
    ...files.map((name): Reference => ({ name, target: entryTarget(host, root, name), ifMissing: "error" })),
    ...mentions.map(
      (mention): Reference => ({
        name: mention.name,
        target: mentionTarget(host, root, mention),
        ifMissing: isPathLike(mention, isFolder) ? "notice" : "nothing",
      }),
    ),
  ];
}

/** With no workspace: the mentions that may have meant a file. A request that surely needs one throws. */
export function unresolvable(files: readonly string[], mentions: readonly Mention[]): string[] {
  const needed = files[0] ?? mentions.find(isSurelyPath)?.name;
  if (needed !== undefined) {
    const remedy =
      "Start gravlock in the project's folder, or name that folder with --root or in config.json.";
    throw new GravlockError("no_workspace", `There is no workspace in which to find ${needed}.`, remedy);
  }
  return mentions.filter((mention) => isPathLike(mention, () => false)).map(({ name }) => name);
}

function entryTarget(host: Host, root: string, name: string): Target | undefined {
  if (name.trim() === "") {
    throw new GravlockError(
      "invalid_usage",
      "An entry of files is empty.",
      'Remove it, or write "." for the whole workspace.',
    );
  }
  // Callers who know the prompt's syntax often keep its @.
  const bare = name.replace(/^@(?=.)/, "");
  return literalTarget(host, root, name) ?? literalTarget(host, root, bare) ?? globTarget(host, root, bare);
}

function mentionTarget(host: Host, root: string, { readings, name, inCode }: Mention): Target | undefined {
  if (name === "~" || (isAlias(name, inCode) && !isInside(root, name))) return undefined;
  for (const reading of readings) {
    const target = literalTarget(host, root, reading);
    if (target) return isCaseSlip(reading, target) ? undefined : target;
  }
  // A word with no folder and no extension is not a glob, and cannot lead anywhere.
  return /[./\\]/.test(name) ? globTarget(host, root, name) : undefined;
}

/** Where the disk ignores case, the annotation `@Test` would attach the folder `test`. */
function isCaseSlip(word: string, { relative }: Target): boolean {
  return /^\w+$/.test(word) && word !== relative && word.toLowerCase() === relative.toLowerCase();
}
