import { statSync } from "node:fs";
import { join, posix } from "node:path";
import { GravlockError } from "../core/errors.ts";
import { grouped } from "../core/wording.ts";
import type { System } from "../system/system.ts";
import type { ConfinedPath } from "../workspace/confine.ts";
import { type Entry, listEntries } from "../workspace/list-files.ts";
import type { SecretRules } from "../workspace/secrets.ts";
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

export interface Place {
  system: System;
  root: string;
  secrets: SecretRules;
  mayRead(relative: string): boolean;
  signal: AbortSignal | undefined;
}

const MAX_FILES = 100_000;

/** Turns references into the files to read, and says why each of the others will not be. */
export async function selectFiles(references: readonly Reference[], place: Place): Promise<Selection> {
  const files = new Map<string, SelectedFile>();
  const skipped = new Map<string, Skipped>();
  const unmatched: Reference[] = [];
  const listings = new Map<string, Entry[]>();

  const take = (path: string, target: Target) => {
    const earlier = files.get(path);
    const whole = !target.ranges || (earlier && !earlier.ranges);
    files.set(path, {
      relative: path,
      absolute: join(place.root, path),
      ranges: whole ? undefined : [...(earlier?.ranges ?? []), ...(target.ranges ?? [])],
      incidental: path !== target.relative && !target.matches && earlier?.incidental !== false,
    });
    if (files.size > MAX_FILES) throw tooMany();
  };

  for (const reference of references) {
    const { target } = reference;
    const entries = target ? await entriesOf(target, place, listings) : [];
    if (!target || entries.length === 0) unmatched.push(reference);
    else
      for (const { path, kind } of entries) {
        const reason = barrierTo({ path, kind }, target, place) ?? kind;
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

async function entriesOf(target: Target, place: Place, listings: Map<string, Entry[]>): Promise<Entry[]> {
  const { relative, matches } = target;
  const stats = statSync(target.absolute, { throwIfNoEntry: false });
  if (!stats?.isDirectory())
    return stats && !matches ? [{ path: relative, kind: stats.isFile() ? "file" : "special" }] : [];
  if (target.ranges) {
    throw new GravlockError(
      "invalid_usage",
      `${relative} is a folder, so it has no lines.`,
      "Give the range of a file.",
    );
  }
  const listing =
    listings.get(relative) ??
    (await listEntries(place.system, place.root, { under: relative, signal: place.signal }));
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

/** Why an entry may not be sent, by its real name or by the name that a symlink gave it. */
function barrierTo(
  { path, kind }: Entry,
  { relative, spelled }: Target,
  { secrets, mayRead }: Place,
): "secret" | "denied" | undefined {
  if (kind !== "file") return path === `${relative}/` && secrets.withholds(relative) ? "secret" : undefined;
  const linked = spelled !== "" && spelled !== relative;
  const names = linked ? [path, posix.join(spelled, posix.relative(`/${relative}`, `/${path}`))] : [path];
  if (names.some(secrets.withholds)) return "secret";
  return names.every(mayRead) ? undefined : "denied";
}

function tooMany(): GravlockError {
  const reason = `The request refers to more than ${grouped(MAX_FILES)} files, so nothing was sent.`;
  return new GravlockError("too_large", reason, "Name fewer, or list generated ones in .gravlockignore.");
}
