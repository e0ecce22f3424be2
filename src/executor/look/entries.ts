import type { Dirent } from "node:fs";
import { bare } from "../../workspace/walk.ts";
import { globMatcher } from "./globs.ts";
import { barrierTo, type LookScope, type Target } from "./scope.ts";

export interface Entry {
  /** From the root. */
  path: string;
  dirent: Dirent;
}

/** How many entries were passed over, by reason. A folder counts as one. */
export type LeftOut = Partial<Record<"withheld" | "ignored" | "unreadable" | "binary" | "too_large", number>>;

export interface EntryOptions {
  maxDepth?: number;
  exclude?: readonly string[];
  includeIgnored?: boolean;
}

/** What the model may see under a folder, in name order. It reads no further than asked. */
export async function* entriesUnder(
  start: Target,
  { maxDepth = Number.POSITIVE_INFINITY, exclude = [], includeIgnored }: EntryOptions,
  scope: LookScope,
  leftOut: LeftOut,
): AsyncGenerator<Entry> {
  const { root, visibility, signal } = scope;
  const isExcluded = globMatcher(exclude, start);
  const folder = start.relative === "." ? "" : `${start.relative}/`;
  // Whoever names an ignored folder wants all that they may have of it.
  const wantsAll = includeIgnored || (folder !== "" && visibility.whyUnlisted(folder));
  const judge = wantsAll ? (path: string) => barrierTo(path, scope) : undefined;
  const enters = (path: string) =>
    !isExcluded(bare(path)) && path.slice(folder.length).split("/").length <= maxDepth;
  for await (const { path, dirent, barrier } of visibility.list(folder, { root, judge, enters, signal })) {
    if (!dirent) tally(leftOut, "unreadable");
    else if (isExcluded(bare(path))) continue;
    else if (barrier) tally(leftOut, barrier === "ignored" ? barrier : "withheld");
    else yield { path: bare(path), dirent };
  }
}

export function tally(leftOut: LeftOut, reason: keyof LeftOut): void {
  leftOut[reason] = (leftOut[reason] ?? 0) + 1;
}
