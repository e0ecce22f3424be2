import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { grouped } from "../../core/wording.ts";
import { ignoreRules } from "../../workspace/ignore-rules.ts";
import { globMatcher } from "./globs.ts";
import { isWithheld, type LookScope, type Target } from "./scope.ts";

export interface Entry {
  /** From the root. */
  path: string;
  dirent: Dirent;
}

/** How many entries were passed over, by reason. A folder counts as one. */
export type LeftOut = Partial<Record<"withheld" | "ignored" | "unreadable" | "binary" | "too_large", number>>;

export interface WalkOptions {
  maxDepth?: number;
  exclude?: readonly string[];
  includeIgnored?: boolean;
}

const MAX_ENTRIES = 500_000;

/** What the model may see under a folder, in name order. It follows no symlink, and reads no further than asked. */
export function walk(
  start: Target,
  options: WalkOptions,
  scope: LookScope,
  leftOut: LeftOut,
): AsyncGenerator<Entry> {
  const { maxDepth = Number.POSITIVE_INFINITY, exclude = [], includeIgnored } = options;
  const isExcluded = globMatcher(exclude, start);
  const prefix = start.relative === "." ? "" : `${start.relative}/`;
  const rules = includeIgnored ? undefined : ignoreRules(scope.system.host, scope.root);
  // Whoever names an ignored folder wants to see what is in it.
  const isIgnored = prefix && rules?.(prefix) ? undefined : rules;
  let seen = 0;

  async function* under(folder: string, depth: number): AsyncGenerator<Entry> {
    scope.signal?.throwIfAborted();
    const children = await childrenOf(join(scope.root, folder), leftOut);
    seen += children.length;
    if (seen > MAX_ENTRIES) throw tooMany(start);
    for (const dirent of children) {
      const [path, isFolder] = [folder + dirent.name, dirent.isDirectory()];
      if (!admits(path, isFolder)) continue;
      yield { path, dirent };
      if (isFolder && depth < maxDepth) yield* under(`${path}/`, depth + 1);
    }
  }

  function admits(path: string, isFolder: boolean): boolean {
    if (isExcluded(path)) return false;
    if (isWithheld(path, isFolder, scope)) tally(leftOut, "withheld");
    else if (isIgnored?.(isFolder ? `${path}/` : path)) tally(leftOut, "ignored");
    else return true;
    return false;
  }

  return under(prefix, 1);
}

export function tally(leftOut: LeftOut, reason: keyof LeftOut): void {
  leftOut[reason] = (leftOut[reason] ?? 0) + 1;
}

async function childrenOf(folder: string, leftOut: LeftOut): Promise<Dirent[]> {
  try {
    return (await readdir(folder, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch {
    tally(leftOut, "unreadable");
    return [];
  }
}

function tooMany({ relative }: Target): GravlockError {
  const reason = `${relative === "." ? "The workspace" : relative} holds more than ${grouped(MAX_ENTRIES)} files and folders.`;
  return new GravlockError("too_large", reason, "Name a smaller folder.");
}
