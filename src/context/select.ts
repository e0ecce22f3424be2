import { statSync } from "node:fs";
import { posix } from "node:path";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { grouped, nearest } from "../core/wording.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import { isGenerated } from "../workspace/generated.ts";
import { compileGlob } from "../workspace/glob.ts";
import { appearanceOf } from "../workspace/spelling.ts";
import type { ListedPath, Visibility } from "../workspace/visibility.ts";
import { bare, parentOf } from "../workspace/walk.ts";
import { type LineRange, splitRanges } from "./lines.ts";
import type { MissingReference, SkippedFile } from "./manifest.ts";
import type { Reference, ReferenceTarget } from "./references.ts";

export interface SelectedFile extends ConfinedPath {
  /** Absent when the whole file is wanted. */
  ranges: LineRange[] | undefined;
  /** It came with a folder, and was not asked for by name or by a glob. */
  incidental: boolean;
  /** It was asked for by its own path. */
  isNamed: boolean;
}

export interface FileSelection {
  /** Each once, sorted by path. */
  files: SelectedFile[];
  skipped: SkippedFile[];
  missing: MissingReference[];
}

interface FoundPath {
  /** It ends with a slash for a folder that was not entered. */
  path: string;
  kind: "file" | SkippedFile["reason"];
}

const MAX_FILES = 100_000;

// Each suggestion is a pass over every name in the workspace.
const MAX_SUGGESTIONS = 5;

/** Turns references into the files to read, and says why each of the others will not be. */
export async function selectFiles(
  references: readonly Reference[],
  visibility: Visibility,
  exclude: readonly string[] = [],
): Promise<FileSelection> {
  const exclusions = exclude.map((glob) => ({ glob, matches: exclusionOf(glob, visibility), isUsed: false }));
  /** A file's own name outranks both, and a glob counts as naming a generated file. */
  const whyPassedOver = (path: string, target: ReferenceTarget) => {
    const matching = exclusions.filter(({ matches }) => matches(path));
    for (const exclusion of matching) exclusion.isUsed = true;
    if (path === target.relative) return undefined;
    if (matching.length > 0) return "excluded";
    return !target.matches && isGenerated(path) ? "generated" : undefined;
  };
  const files = new Map<string, SelectedFile>();
  const skipped = new Map<string, SkippedFile>();
  const unmatched: Reference[] = [];
  const listings = new Map<string, FoundPath[]>();

  const take = (path: string, target: ReferenceTarget) => {
    const earlier = files.get(path);
    const whole = !target.ranges || (earlier && !earlier.ranges);
    files.set(path, {
      relative: path,
      absolute: `${visibility.workspace}/${path}`,
      ranges: whole ? undefined : [...(earlier?.ranges ?? []), ...(target.ranges ?? [])],
      incidental: path !== target.relative && !target.matches && earlier?.incidental !== false,
      isNamed: path === target.relative || Boolean(earlier?.isNamed),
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
        const passedOver = whyPassedOver(path, target);
        const reason = (kind === "file" && (barrierByLink(path, target, visibility) ?? passedOver)) || kind;
        if (reason === "file") take(path, target);
        else skipped.set(path, { path, reason });
      }
  }
  const unused = exclusions
    .filter(({ isUsed }) => !isUsed)
    .map(({ glob }): MissingReference => ({ reference: glob, reason: "excludes_nothing" }));
  return {
    files: [...files.values()].sort((a, b) => (a.relative < b.relative ? -1 : 1)),
    skipped: [...skipped.values()].filter(({ path }) => !files.has(path)),
    missing: [...(await reportMissing(unmatched, visibility)), ...unused],
  };
}

/** As in `.gitignore`, a glob with no slash before its end counts in any folder, and a folder takes all with it. */
function exclusionOf(typed: string, { workspace }: Visibility): (path: string) => boolean {
  const slashed = (path: string) => appearanceOf(path).replaceAll("\\", "/");
  const [whole, root] = [slashed(typed.trim()), `${slashed(workspace)}/`];
  const glob = (whole.startsWith(root) ? `/${whole.slice(root.length)}` : whole).replace(/\/$/, "");
  const matches = compileGlob(`${glob.includes("/") ? glob : `**/${glob}`}/**`, true);
  return (path) => matches(appearanceOf(path));
}

async function entriesOf(
  target: ReferenceTarget,
  visibility: Visibility,
  listings: Map<string, FoundPath[]>,
): Promise<FoundPath[]> {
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
  const mayHideMore = ({ path, kind }: FoundPath) => path.endsWith("/") || kind === "symlink";
  return hits.length > 0 && target.deep ? [...hits, ...listing.filter(mayHideMore)] : hits;
}

/** To name a file lifts the ignore files from it. To name a link, which a repository can bring, does not. */
async function kindOfNamed(
  { relative, spelled }: ReferenceTarget,
  visibility: Visibility,
): Promise<FoundPath["kind"]> {
  const fold = (path: string) => `/${path}`.normalize().toLowerCase();
  // An absolute path may reach the workspace itself through a link, as /tmp does on macOS.
  const isOwnName = spelled.startsWith("../")
    ? fold(spelled).endsWith(fold(relative))
    : fold(spelled) === fold(relative);
  if (isOwnName) return visibility.whyNotAttached(relative) ?? "file";
  await visibility.learn(parentOf(relative));
  return visibility.whyClosed(relative) ?? "file";
}

async function listingOf(relative: string, visibility: Visibility): Promise<FoundPath[]> {
  const folder = relative === "." ? "" : `${relative}/`;
  await visibility.learn(parentOf(folder));
  const barrier = folder && visibility.whyUnlisted(folder);
  if (barrier) return [{ path: folder, kind: barrier }];
  const entries: FoundPath[] = [];
  for await (const listed of visibility.list(folder)) {
    const kind = kindOf(listed);
    if (kind) entries.push({ path: listed.path || "./", kind });
  }
  return entries;
}

/** A folder that was entered has none. Nor has `.git`, which nobody who attaches a project means or misses. */
function kindOf({ dirent, barrier }: ListedPath): FoundPath["kind"] | undefined {
  if (!dirent) return "unreadable";
  if (barrier) return dirent.name.toLowerCase() === ".git" ? undefined : barrier;
  if (dirent.isDirectory()) return undefined;
  if (dirent.isFile()) return "file";
  return dirent.isSymbolicLink() ? "symlink" : "special";
}

/** Why a file may not be sent under the name that a symlink gave it. */
function barrierByLink(path: string, { relative, spelled }: ReferenceTarget, visibility: Visibility) {
  if (spelled === "" || spelled === relative) return undefined;
  return visibility.whyForbidden(posix.join(spelled, posix.relative(`/${relative}`, `/${path}`)));
}

function tooMany(): GravlockError {
  const reason = `The request refers to more than ${grouped(MAX_FILES)} files, so nothing was sent.`;
  return new GravlockError("too_large", reason, "Name fewer, or list generated ones in .gravlockignore.");
}

/** The references that matched nothing and deserve a notice. An entry of `files` among them throws. */
async function reportMissing(
  unmatched: readonly Reference[],
  visibility: Visibility,
): Promise<MissingReference[]> {
  const required = unmatched.find(({ ifMissing }) => ifMissing === "error");
  const names = new Set(unmatched.filter(({ ifMissing }) => ifMissing === "notice").map(({ name }) => name));
  if (!required && names.size === 0) return [];
  const known = await knownPaths(visibility);
  if (required) {
    const suggestion = nearestPath(required.name, known);
    const remedy = suggestion ? `Did you mean ${suggestion}?` : "Give a path from the workspace's root.";
    throw new GravlockError(
      "not_found",
      `${required.name} matches no file in ${visibility.workspace}.`,
      remedy,
    );
  }
  return [...names].map((reference, at) => {
    const suggestion = at < MAX_SUGGESTIONS ? nearestPath(reference, known) : undefined;
    return { reference, reason: "no_match", ...(suggestion && { nearest: suggestion }) };
  });
}

async function knownPaths(visibility: Visibility): Promise<string[]> {
  const known: string[] = [];
  try {
    for await (const { path, barrier } of visibility.list("")) if (!barrier) known.push(bare(path));
  } catch (error) {
    // A workspace that cannot be listed only costs the suggestion.
    if (toGravlockError(error).code === "cancelled") throw error;
  }
  return known;
}

/** The same name in another folder, else a similar path, else a similar name anywhere. */
function nearestPath(reference: string, known: readonly string[]): string | undefined {
  const path = (splitRanges(reference)?.path ?? reference).replaceAll("\\", "/");
  if (path.includes("*")) return undefined;
  const nameOf = (candidate: string) => posix.basename(candidate).toLowerCase();
  const named = (name: string | undefined) => known.filter((candidate) => nameOf(candidate) === name);
  const namesakes = named(nameOf(path));
  const alike = () => nearest(path, known) ?? named(nearest(nameOf(path), known.map(nameOf)))[0];
  return nearest(path, namesakes) ?? namesakes[0] ?? alike();
}
