import { readlinkSync, realpathSync } from "node:fs";
import path from "node:path";
import { errnoOf, GravlockError } from "../core/errors.ts";
import { relativePath } from "./relative-path.ts";

/** A path known to lie inside a folder, with every symlink on the way resolved. */
export interface ConfinedPath {
  absolute: string;
  /** From the folder, with forward slashes. The folder itself is ".". */
  relative: string;
}

const MAX_PATH_CHARS = 4096;
const MAX_LINKS = 40;

/**
 * Resolves `target` against `root`, which must itself be a real path, and refuses it if it ends up outside.
 * The target need not exist. A link that dangles is followed too, since a write through it would end up there.
 */
export function confine(root: string, target: string): ConfinedPath {
  if (target.includes("\0") || target.length > MAX_PATH_CHARS) {
    const reason = `A path holds a NUL or is longer than ${MAX_PATH_CHARS} characters.`;
    throw new GravlockError("invalid_arguments", reason, "Give the path of a file in the workspace.");
  }
  const absolute = isForeign(target, root) ? undefined : realPathOf(path.resolve(root, target));
  if (absolute === undefined || !isInside(root, absolute)) {
    const remedy = "Use a path inside it, with no link that leads out.";
    throw new GravlockError("outside_workspace", `${target} is outside the workspace.`, remedy);
  }
  return { absolute, relative: relativePath(root, absolute) || "." };
}

/** Whether `candidate` is `folder` or lies under it, going by the names alone. */
export function isInside(folder: string, candidate: string): boolean {
  const relative = path.relative(folder, candidate);
  return relative !== ".." && !relative.startsWith(`..${path.sep}`) && !path.isAbsolute(relative);
}

/** Like `realpath`, for a path whose end may not exist yet. */
export function realPathOf(absolute: string): string {
  const missing: string[] = [];
  let known = absolute;
  for (let links = 0; links <= MAX_LINKS; ) {
    const real = tryRealPath(known);
    if (real !== undefined) return path.join(real, ...missing);
    const parent = path.dirname(known);
    if (parent === known) return path.join(known, ...missing);
    const link = tryReadLink(known);
    if (link === undefined) missing.unshift(path.basename(known));
    else links++;
    known = link === undefined ? parent : path.resolve(tryRealPath(parent) ?? parent, link);
  }
  throw new GravlockError("not_found", `${absolute} is a loop of symlinks.`, "Name the file itself.");
}

/**
 * On POSIX, `~/x` and `C:\x` would pass as odd names inside the root, which is never what was meant.
 * On Windows, merely resolving `\\host\share` would send the user's credentials to that host.
 */
function isForeign(target: string, root: string): boolean {
  if (/^~([\\/]|$)/.test(target)) return true;
  if (path.sep === "/") return /^([a-z]:[\\/]|\\\\)/i.test(target);
  return /^[\\/]{2}/.test(target) && !isInside(root, target);
}

function tryRealPath(absolute: string): string | undefined {
  try {
    return realpathSync.native(absolute);
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG", "EACCES"].includes(errnoOf(error) ?? ""))
      return undefined;
    throw error;
  }
}

function tryReadLink(absolute: string): string | undefined {
  try {
    return readlinkSync(absolute);
  } catch {
    return undefined;
  }
}
