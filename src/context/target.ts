import { existsSync, lstatSync } from "node:fs";
import path from "node:path";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { type ConfinedPath, confine, isInside } from "../workspace/confine.ts";
import { compileGlob } from "../workspace/glob.ts";
import { relativePath } from "../workspace/relative-path.ts";
import { appearanceOf, spellingOnDisk } from "../workspace/spelling.ts";
import { type LineRange, splitRanges } from "./lines.ts";

/** What a reference points at, inside the workspace. */
export interface Target extends ConfinedPath {
  /** From the root, before any symlink was resolved. */
  spelled: string;
  ranges?: LineRange[];
  /** For a glob: whether it matches a path from this folder. */
  matches?: (path: string) => boolean;
  /** For a glob: whether it looks into subfolders. */
  deep?: boolean;
}

const LEAVES_FOLDER = /(^|[/{,])\.\.($|[/},])|[{,]~?\//;

/** The file or folder of this very name, with or without line ranges. Throws if it lies outside. */
export function literalTarget(host: Host, root: string, name: string): Target | undefined {
  for (const reading of [{ path: name }, splitRanges(name)]) {
    if (!reading) continue;
    const absolute = path.resolve(root, onDisk(host, root, reading.path));
    if (exists(root, absolute)) return { ...reading, ...confined(host, root, reading.path) };
  }
  return undefined;
}

/** The folder where a glob starts, if the name is a glob. Any name that leads outside throws, even to nothing. */
export function globTarget(host: Host, root: string, name: string): Target | undefined {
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

function confined(host: Host, root: string, name: string): Target {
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
