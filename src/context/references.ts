import { existsSync, lstatSync, statSync } from "node:fs";
import path, { join } from "node:path";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { type ConfinedPath, confine, isInside } from "../workspace/confine.ts";
import { compileGlob } from "../workspace/glob.ts";
import { relativePath } from "../workspace/relative-path.ts";
import { appearanceOf, spellingOnDisk } from "../workspace/spelling.ts";
import { type LineRange, splitRanges } from "./lines.ts";
import type { MissingReference } from "./manifest.ts";
import type { Mention } from "./mentions.ts";

/** A request for files, from the prompt or from `files`. */
export interface Reference {
  name: string;
  target: ReferenceTarget | undefined;
  /** What it costs to match nothing. */
  ifMissing: "error" | "notice" | "nothing";
}

/** What a reference points at, inside the workspace. */
export interface ReferenceTarget extends ConfinedPath {
  /** From the root, before any symlink was resolved. */
  spelled: string;
  ranges?: LineRange[];
  /** For a glob: whether it matches a path from this folder. */
  matches?: (path: string) => boolean;
  /** For a glob: whether it looks into subfolders. */
  deep?: boolean;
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
export function unresolvable(files: readonly string[], mentions: readonly Mention[]): MissingReference[] {
  const needed = files[0] ?? mentions.find(isSurelyPath)?.name;
  if (needed !== undefined) {
    const remedy =
      "Start gravlock in the project's folder, or name that folder with --root or in config.json.";
    throw new GravlockError("no_workspace", `There is no workspace in which to find ${needed}.`, remedy);
  }
  const names = mentions.filter((mention) => isPathLike(mention, () => false)).map(({ name }) => name);
  return [...new Set(names)].map((reference) => ({ reference, reason: "no_workspace" }));
}

function entryTarget(host: Host, root: string, name: string): ReferenceTarget | undefined {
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

function mentionTarget(
  host: Host,
  root: string,
  { readings, name, inCode }: Mention,
): ReferenceTarget | undefined {
  if (name === "~" || (isAlias(name, inCode) && !isInside(root, name))) return undefined;
  for (const reading of readings) {
    const target = literalTarget(host, root, reading);
    if (target) return isCaseSlip(reading, target) ? undefined : target;
  }
  // A word with no folder and no extension is not a glob, and cannot lead anywhere.
  return /[./\\]/.test(name) ? globTarget(host, root, name) : undefined;
}

/** Where the disk ignores case, the annotation `@Test` would attach the folder `test`. */
function isCaseSlip(word: string, { relative }: ReferenceTarget): boolean {
  return /^\w+$/.test(word) && word !== relative && word.toLowerCase() === relative.toLowerCase();
}

const LEAVES_FOLDER = /(^|[/{,])\.\.($|[/},])|[{,]~?\//;

/** The file or folder of this very name, with or without line ranges. Throws if it lies outside. */
function literalTarget(host: Host, root: string, name: string): ReferenceTarget | undefined {
  for (const reading of [{ path: name }, splitRanges(name)]) {
    if (!reading) continue;
    const absolute = path.resolve(root, onDisk(host, root, reading.path));
    if (exists(root, absolute)) return { ...reading, ...confined(host, root, reading.path) };
  }
  return undefined;
}

/** The folder where a glob starts, if the name is a glob. Any name that leads outside throws, even to nothing. */
function globTarget(host: Host, root: string, name: string): ReferenceTarget | undefined {
  const segments = name.split(host.platform === "win32" ? /[/\\]/ : "/");
  const folder = (length: number) => (length === 0 ? "." : `${segments.slice(0, length).join("/")}/`);
  // A folder really named `[id]` is not a character class.
  const isWild = (segment: string, at: number) =>
    /[*?{]/.test(segment) || (segment.includes("[") && !exists(root, path.resolve(root, folder(at + 1))));
  const firstWild = segments.findIndex(isWild);
  const base = confined(host, root, firstWild === -1 ? name : folder(firstWild));
  if (firstWild === -1 || !existsSync(base.absolute)) return undefined;

  const glob = segments.slice(firstWild).join("/");
  if (LEAVES_FOLDER.test(glob)) {
    throw leadsOutside(name, "Write the glob without .. or a leading /.");
  }
  // A glob that ends with a slash means folders.
  const pattern = glob.replace(/\/$/, "/**/*");
  const matches = compileGlob(appearanceOf(pattern));
  return { ...base, matches: (file) => matches(appearanceOf(file)), deep: /\/|\*\*/.test(pattern) };
}

function confined(host: Host, root: string, name: string): ReferenceTarget {
  const target = onDisk(host, root, name);
  const typed = path.resolve(root, target);
  try {
    return { ...confine(root, target), spelled: relativePath(root, typed) };
  } catch (error) {
    if (!(error instanceof GravlockError && error.code === "outside_workspace")) throw error;
    const isByLink = isInside(root, typed) && exists(root, typed);
    throw leadsOutside(name, `Use a path inside ${root}, with no link that leads out.`, isByLink);
  }
}

// These are gemini-mcp-tool's two forms, which callers match on.
function leadsOutside(name: string, remedy: string, isByLink = false): GravlockError {
  const reason = `Refusing @file reference ${isByLink ? "resolving " : ""}outside the project directory: ${name}.`;
  return new GravlockError("outside_workspace", reason, remedy);
}

function onDisk(host: Host, root: string, name: string): string {
  return spellingOnDisk(root, /^~[/\\]/.test(name) ? path.join(host.home, name.slice(2)) : name);
}

function exists(root: string, absolute: string): boolean {
  // On Windows, even looking at `\\host\share` would contact that host.
  if (absolute.startsWith("\\\\") && !isInside(root, absolute)) return false;
  try {
    return lstatSync(absolute, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

// A list, because any ending at all would take in `@pytest.fixture`, `@jane.doe` and `@example.com`.
const EXTENSIONS =
  "[cm]?[jt]sx?|jsonc?|jsonl|ya?ml|toml|ini|cfg|conf|xml|html?|s?css|less|vue|svelte|astro|mdx?|rst|txt|tex|[ct]sv|log|lock|" +
  "pyi?|ipynb|rb|go|rs|java|kts?|scala|swift|[ch]|cc|[ch]pp|cs|csproj|php|lua|dart|exs?|hs|zig|sql|proto|graphql|tf|" +
  "gradle|sh|bash|ps1|bat|diff|patch|env|pem|png|jpe?g|gif|webp|svg|pdf|docx?|xlsx?|zip";
const FILE_NAME = new RegExp(
  String.raw`\.(${EXTENSIONS})($|[:#])|(^|/)\.(env|git|\w+(rc|ignore|config)$)`,
  "i",
);
const USUAL_NAME = /^(src|lib|docs|tests|README|Makefile|Dockerfile|LICENSE)($|[/:#])/;
const ANCHORED = /^(\.\.?($|[/\\])|~[/\\]|\/|[a-z]:[/\\]|\\\\\w)/i;
const SYSTEM_FOLDER = /^\/(etc|home|Users|root|tmp|var|private|opt|usr|mnt|proc|dev|Volumes)($|\/)/;

/** Whether a mention was meant as a path, so that finding nothing there deserves a notice. */
function isPathLike({ name, inCode }: Mention, isFolder: (name: string) => boolean): boolean {
  if (inCode) return false;
  if (FILE_NAME.test(name) || USUAL_NAME.test(name)) return true;
  if (isAlias(name, inCode)) return false;
  const [first = "", second] = name.split("/");
  if (ANCHORED.test(name) || /^\*\*?[./]/.test(name)) return true;
  if (second === undefined) return swapsOf(name).some(isFolder);
  return name.endsWith("/") || isFolder(first);
}

/** A short word with two neighbouring letters swapped, as `scr` is typed for `src`. */
function swapsOf(word: string): string[] {
  if (!/^[a-z]{3,10}$/.test(word)) return [];
  const swapped = (at: number) =>
    word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2);
  return Array.from({ length: word.length - 1 }, (_, at) => swapped(at));
}

/** Whether it can be nothing else: it says where it starts from, or has both a folder and an extension. */
function isSurelyPath({ name, inCode }: Mention): boolean {
  if (inCode || isAlias(name, inCode)) return false;
  return ANCHORED.test(name) || (name.includes("/") && FILE_NAME.test(name));
}

/** Bundlers spell the project's root `@/`, so `@/components/Button` is not an attempt to leave the workspace. */
function isAlias(name: string, inCode: boolean): boolean {
  if (!name.startsWith("/") || (!inCode && SYSTEM_FOLDER.test(name))) return false;
  // On Windows, even looking at `//host/share` would contact that host.
  if (/^.[/\\]/.test(name)) return true;
  try {
    // `/lib` and `/app` are on many machines, and in many projects.
    return statSync(name).isDirectory() && !/^\/[^/]+\/./.test(name);
  } catch {
    return true;
  }
}
