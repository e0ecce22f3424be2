import { existsSync } from "node:fs";
import path from "node:path";
import { isInside } from "./confine.ts";
import { entriesOf } from "./walk.ts";

/**
 * A path as the disk spells it, if `typed` names nothing but looks the same as one that does. A macOS screenshot
 * has U+202F before "AM", and an accent may be one character or two. Any other path comes back as it was.
 */
export function spellingOnDisk(root: string, typed: string): string {
  const absolute = path.resolve(root, typed);
  if (!hasLookalikes(typed) || !isInside(root, absolute) || existsSync(absolute)) return typed;
  let found = root;
  for (const name of path.relative(root, absolute).split(path.sep)) {
    const [only, ...others] = existsSync(path.join(found, name)) ? [name] : lookalikesIn(found, name);
    if (only === undefined || others.length > 0) return typed;
    found = path.join(found, only);
  }
  return path.relative(root, found);
}

/** The same for any two names that differ only in their kinds of space and their Unicode normal form. */
export function appearanceOf(name: string): string {
  return name.normalize("NFC").replace(/\p{Zs}/gu, " ");
}

function hasLookalikes(name: string): boolean {
  return /\p{Zs}/u.test(name) || name.normalize("NFC") !== name.normalize("NFD");
}

function lookalikesIn(folder: string, name: string): string[] {
  const wanted = appearanceOf(name);
  return entriesOf(folder).flatMap((entry) => (appearanceOf(entry.name) === wanted ? entry.name : []));
}
