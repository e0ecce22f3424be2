import { posix } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import { compileGlob } from "../../workspace/glob.ts";
import type { Target } from "./scope.ts";

// Read as plain brackets, `*.@(ts|js)` would find nothing and give no sign why.
const EXTENDED_GLOB = /[!@+]\(|\|[^()|]*\)/;

/**
 * Whether a path from the root matches any of the globs. One with no slash is matched against the last name.
 * Any other may be written from the folder being looked at, from the root or in full: models do all three.
 */
export function globMatcher(
  globs: readonly string[],
  folder: Target,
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

function relativeGlob(glob: string, folder: Target): string {
  if (EXTENDED_GLOB.test(glob)) {
    const reason = `The glob ${excerpt(glob, 80)} has a group in round brackets, which is not supported.`;
    throw new GravlockError("invalid_arguments", reason, "Write a choice with braces, as in *.{ts,js}.");
  }
  const full = `${folder.absolute.replaceAll("\\", "/")}/`;
  return (glob.startsWith(full) ? `./${glob.slice(full.length)}` : glob)
    .replace(/^\//, "./")
    .replace(/\/$/, "");
}
