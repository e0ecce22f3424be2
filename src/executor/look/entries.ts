import type { Dirent } from "node:fs";
import { posix } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import { compileGlob } from "../../workspace/glob.ts";
import { bare } from "../../workspace/walk.ts";
import { barrierTo, type LookScope, type LookTarget } from "./scope.ts";

export interface FolderEntry {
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

// Read as plain brackets, `*.@(ts|js)` would find nothing and give no sign why.
const EXTENDED_GLOB = /[!@+]\(|\|[^()|]*\)/;

/** What the model may see under a folder, in name order. It reads no further than asked. */
export async function* entriesUnder(
  start: LookTarget,
  { maxDepth = Number.POSITIVE_INFINITY, exclude = [], includeIgnored }: EntryOptions,
  scope: LookScope,
  leftOut: LeftOut,
): AsyncGenerator<FolderEntry> {
  const { root, visibility, signal } = scope;
  const isExcluded = globMatcher(exclude, start);
  const folder = start.relative === "." ? "" : `${start.relative}/`;
  // Whoever names an ignored folder wants all that they may have of it.
  const wantsAll = includeIgnored || (folder !== "" && visibility.whyUnlisted(folder));
  const judge = wantsAll ? (path: string) => barrierTo(path, scope) : undefined;
  const enters = (path: string) =>
    !isExcluded(bare(path)) && path.slice(folder.length).split("/").length <= maxDepth;
  for await (const { path, dirent, barrier } of visibility.list(folder, { root, judge, enters, signal })) {
    if (!dirent) countLeftOut(leftOut, "unreadable");
    else if (isExcluded(bare(path))) continue;
    else if (barrier) countLeftOut(leftOut, barrier === "ignored" ? barrier : "withheld");
    else yield { path: bare(path), dirent };
  }
}

export function countLeftOut(leftOut: LeftOut, reason: keyof LeftOut): void {
  leftOut[reason] = (leftOut[reason] ?? 0) + 1;
}

/**
 * Whether a path from the root matches any of the globs. One with no slash is matched against the last name.
 * Any other may be written from the folder being looked at, from the root or in full: models do all three.
 */
export function globMatcher(
  globs: readonly string[],
  folder: LookTarget,
  ignoreCase = false,
): (path: string) => boolean {
  const tidy = globs.map((glob) => relativeGlob(glob, folder)).filter((glob) => glob !== "");
  const compiled = (chosen: string[]) => {
    const matchers = chosen.map((glob) => compileGlob(glob, ignoreCase));
    return (path: string) => matchers.some((matches) => matches(path));
  };
  const byName = compiled(tidy.filter((glob) => !glob.includes("/")));
  const byPath = compiled(tidy.filter((glob) => glob.includes("/")));
  const prefix = folder.relative === "." ? 0 : folder.relative.length + 1;
  return (path) => byName(posix.basename(path)) || byPath(path.slice(prefix)) || (prefix > 0 && byPath(path));
}

function relativeGlob(glob: string, folder: LookTarget): string {
  if (EXTENDED_GLOB.test(glob)) {
    const reason = `The glob ${excerpt(glob, 80)} has a group in round brackets, which is not supported.`;
    throw new GravlockError("invalid_arguments", reason, "Write a choice with braces, as in *.{ts,js}.");
  }
  const full = `${folder.absolute.replaceAll("\\", "/")}/`;
  return (glob.startsWith(full) ? `./${glob.slice(full.length)}` : glob)
    .replace(/^\//, "./")
    .replace(/\/$/, "");
}
