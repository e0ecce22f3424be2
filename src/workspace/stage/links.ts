import { realpathSync, symlinkSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { isInside, realPathOf } from "../confine.ts";
import { isFolder } from "../stats.ts";
import type { StageLayout } from "./layout.ts";

/**
 * What the stage's copy of the link at `link` should say, so that it means the same and never leads into the real
 * workspace. A link to a folder above the workspace always would, and gives `undefined`.
 */
export function repoint(layout: StageLayout, link: string, text: string): string | undefined {
  const mirrored = [layout.workspace, ...layout.outerModules];
  if (mirrored.some((root) => staysWithin(root, link, text))) return text;
  const target = targetOf(link, text);
  if (target === undefined) return undefined;
  if (mirrored.some((root) => isInside(root, target))) {
    return relative(dirname(layout.placeOf(link)), layout.placeOf(target)) || ".";
  }
  return isInside(target, layout.workspace) ? undefined : target;
}

/** Makes a link at `place` that stands for `original`. Windows lets anyone make a junction, but not a symlink. */
export function makeLink(layout: StageLayout, text: string, place: string, original: string): void {
  if (layout.platform === "win32" && isFolder(original)) {
    symlinkSync(resolve(dirname(place), text), place, "junction");
  } else symlinkSync(text, place);
}

/** Changes each whole path, or start of one, that `moves` has as a key. Earlier keys win. */
export function movePaths(text: string, moves: ReadonlyMap<string, string>): string {
  const olds = [...moves.keys()].map((path) => path.replace(/[^\w/]/g, "\\$&")).join("|");
  const whole = new RegExp(`(?<![\\w.-])(?:${olds})(?=[\\\\/"'\\r\\n:;]|$)`, "g");
  return text.replace(whole, (old) => moves.get(old) ?? old);
}

/** Where a link ends up, whether or not anything is there. A loop ends nowhere. */
function targetOf(link: string, text: string): string | undefined {
  for (const follow of [() => realpathSync.native(link), () => realPathOf(resolve(dirname(link), text))]) {
    try {
      return follow();
    } catch {}
  }
  return undefined;
}

/** Only a leading `..` can be judged by name: a later one may follow another link. */
function staysWithin(root: string, link: string, text: string): boolean {
  if (isAbsolute(text)) return false;
  const names = text.split(sep === "/" ? "/" : /[\\/]/).filter((name) => name !== ".");
  const climb = names.slice(0, names.lastIndexOf("..") + 1);
  return climb.every((name) => name === "..") && isInside(root, resolve(dirname(link), ...climb));
}
