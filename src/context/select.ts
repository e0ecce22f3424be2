import { statSync } from "node:fs";
import { posix } from "node:path";
import { GravlockError } from "../core/errors.ts";
import { grouped } from "../core/wording.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import type { Listed, Visibility } from "../workspace/visibility.ts";
import { parentOf } from "../workspace/walk.ts";
import type { LineRange } from "./lines.ts";
import type { Skipped } from "./manifest.ts";
import type { Reference } from "./references.ts";
import type { Target } from "./target.ts";

export interface SelectedFile extends ConfinedPath {
  /** Absent when the whole file is wanted. */
  ranges: LineRange[] | undefined;
  /** It came with a folder, and was not asked for by name or by a glob. */
  incidental: boolean;
}

export interface Selection {
  /** Each once, sorted by path. */
  files: SelectedFile[];
  skipped: Skipped[];
  unmatched: Reference[];
}

interface Entry {
  /** It ends with a slash for a folder that was not entered. */
  path: string;
  kind: "file" | Skipped["reason"];
}

const MAX_FILES = 100_000;

/** Turns references into the files to read, and says why each of the others will not be. */
export async function selectFiles(
  references: readonly Reference[],
  visibility: Visibility,
): Promise<Selection> {
  const files = new Map<string, SelectedFile>();
  const skipped = new Map<string, Skipped>();
  const unmatched: Reference[] = [];
  const listings = new Map<string, Entry[]>();

  const take = (path: string, target: Target) => {
    const earlier = files.get(path);
    const whole = !target.ranges || (earlier && !earlier.ranges);
    files.set(path, {
      relative: path,
      absolute: `${visibility.workspace}/${path}`,
      ranges: whole ? undefined : [...(earlier?.ranges ?? []), ...(target.ranges ?? [])],
      incidental: path !== target.relative && !target.matches && earlier?.incidental !== false,
    });
    if (path === target.relative && whole) visibility.open(path);
    if (files.size > MAX_FILES) throw tooMany();
  };

  for (const reference of references) {
    const { target } = reference;
    const entries = target ? await entriesOf(target, visibility, listings) : [];
    if (!target || entries.length === 0) unmatched.push(reference);
    else
      for (const { path, kind } of entries) {
        const reason = (kind === "file" && barrierByLink(path, target, visibility)) || kind;
        if (reason === "file") take(path, target);
        else skipped.set(path, { path, reason });
      }
  }
  return {
    files: [...files.values()].sort((a, b) => (a.relative < b.relative ? -1 : 1)),
    skipped: [...skipped.values()].filter(({ path }) => !files.has(path)),
    unmatched,
  };
}

async function entriesOf(
  target: Target,
  visibility: Visibility,
  listings: Map<string, Entry[]>,
): Promise<Entry[]> {
  const { relative, matches } = target;
  const stats = statSync(target.absolute, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) {
    if (!stats || matches) return [];
    return [{ path: relative, kind: stats.isFile() ? await kindOfNamed(target, visibility) : "special" }];
  }
  if (target.ranges) {
    throw new GravlockError(
      "invalid_usage",
      `${relative} is a folder, so it has no lines.`,
      "Give the range of a file.",
    );
  }
  const listing = listings.get(relative) ?? (await listingOf(relative, visibility));
  listings.set(relative, listing);
  if (!matches) return listing;
  const prefixLength = relative === "." ? 0 : relative.length + 1;
  const hits = listing.filter(
    ({ path }) => path.length === prefixLength || matches(path.slice(prefixLength)),
  );
  // What lies behind an ignored folder or a link might have matched too. Alone, they would hide a mistyped glob.
  const mayHideMore = ({ path, kind }: Entry) => path.endsWith("/") || kind === "symlink";
  return hits.length > 0 && target.deep ? [...hits, ...listing.filter(mayHideMore)] : hits;
}

/** To name a file lifts the ignore files from it. To name a link, which a repository can bring, does not. */
async function kindOfNamed({ relative, spelled }: Target, visibility: Visibility): Promise<Entry["kind"]> {
  const fold = (path: string) => `/${path}`.normalize().toLowerCase();
  // An absolute path may reach the workspace itself through a link, as /tmp does on macOS.
  const isOwnName = spelled.startsWith("../")
    ? fold(spelled).endsWith(fold(relative))
    : fold(spelled) === fold(relative);
  if (isOwnName) return visibility.whyForbidden(relative) ?? "file";
  await visibility.learn(parentOf(relative));
  return visibility.whyClosed(relative) ?? "file";
}

async function listingOf(relative: string, visibility: Visibility): Promise<Entry[]> {
  const folder = relative === "." ? "" : `${relative}/`;
  await visibility.learn(parentOf(folder));
  const barrier = folder && visibility.whyUnlisted(folder);
  if (barrier) return [{ path: folder, kind: barrier }];
  const entries: Entry[] = [];
  for await (const listed of visibility.list(folder)) {
    const kind = kindOf(listed);
    if (kind) entries.push({ path: listed.path || "./", kind });
  }
  return entries;
}

/** A folder that was entered has none. */
function kindOf({ dirent, barrier }: Listed): Entry["kind"] | undefined {
  if (!dirent) return "unreadable";
  // Nobody who attaches a project means its `.git`, so that needs no warning of secrets.
  if (barrier) return dirent.name.toLowerCase() === ".git" ? "ignored" : barrier;
  if (dirent.isDirectory()) return undefined;
  if (dirent.isFile()) return "file";
  return dirent.isSymbolicLink() ? "symlink" : "special";
}

/** Why a file may not be sent under the name that a symlink gave it. */
function barrierByLink(path: string, { relative, spelled }: Target, visibility: Visibility) {
  if (spelled === "" || spelled === relative) return undefined;
  return visibility.whyForbidden(posix.join(spelled, posix.relative(`/${relative}`, `/${path}`)));
}

function tooMany(): GravlockError {
  const reason = `The request refers to more than ${grouped(MAX_FILES)} files, so nothing was sent.`;
  return new GravlockError("too_large", reason, "Name fewer, or list generated ones in .gravlockignore.");
}
