import type { FileChange, FileVersion } from "../core/change.ts";
import { decodeText, fromByteString, toByteString } from "../core/text.ts";
import { hunksOf } from "./hunks.ts";

export interface Diff {
  text: string;
  /** Lines. A binary has none. */
  added: number;
  removed: number;
}

/** A change as `git diff` would show it. Other encodings are shown decoded: for reading, not for `git apply`. */
export function diffOf({ path, before, after }: FileChange, encoding?: string): Diff {
  if (before && after && before.kind !== after.kind) {
    const [gone, come] = [
      diffOf({ path, before, after: null }, encoding),
      diffOf({ path, before: null, after }, encoding),
    ];
    return { text: gone.text + come.text, added: come.added, removed: gone.removed };
  }
  const modes = modeLines(before, after);
  const { heading, from, to, sides } = namesIn({ path, before, after });
  const header = heading + modes;
  if (before?.digest === after?.digest) return { text: modes && header, added: 0, removed: 0 };

  const [old, now] = [byteStringOf(before, encoding), byteStringOf(after, encoding)];
  // The same text in other bytes is a change of encoding, which no line can show.
  if (old === undefined || now === undefined || (before && after && old === now)) {
    return { text: `${header}Binary files ${from} and ${to} differ\n`, added: 0, removed: 0 };
  }
  const hunks = hunksOf(old, now);
  return { ...hunks, text: header + (hunks.text && sides) + fromByteString(hunks.text) };
}

/** How a diff names a file: in its first line, on each side, and in the two lines above its hunks. */
export function namesIn({ path, before, after }: FileChange) {
  const [a, b] = [quoted(`a/${path}`), quoted(`b/${path}`)];
  const [from, to] = [before ? a : "/dev/null", after ? b : "/dev/null"];
  return {
    heading: `diff --git ${a} ${b}\n`,
    from,
    to,
    sides: `--- ${terminated(from)}\n+++ ${terminated(to)}\n`,
  };
}

function byteStringOf(version: FileVersion | null, encoding?: string): string | undefined {
  const decoded = version ? decodeText(version.bytes, encoding) : { text: "", bom: false };
  return decoded && toByteString(decoded.bom ? "\ufeff" : "") + toByteString(decoded.text);
}

function modeLines(before: FileVersion | null, after: FileVersion | null): string {
  if (before === null) return after ? `new file mode ${gitModeOf(after)}\n` : "";
  if (after === null) return `deleted file mode ${gitModeOf(before)}\n`;
  if (before.kind === "symlink" || before.mode === after.mode) return "";
  const exact = ({ mode }: FileVersion) => (0o100000 | mode).toString(8);
  return `old mode ${exact(before)}\nnew mode ${exact(after)}\n`;
}

export function gitModeOf({ kind, mode }: FileVersion): string {
  if (kind === "symlink") return "120000";
  return mode & 0o100 ? "100755" : "100644";
}

/** Git's C-style quoting, which also keeps a file's name from passing as a line of the diff. */
function quoted(name: string): string {
  const octal = (character: string) =>
    [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  const escaped = name.replace(/["\\]/g, "\\$&").replace(/\p{Cc}/gu, octal);
  // `git apply` 2.39 cannot tell the two names apart if a folder's ends with a space.
  return escaped === name && !name.includes(" /") ? name : `"${escaped}"`;
}

// patch(1) takes a name to end at its first space, unless a tab follows.
function terminated(name: string): string {
  return name.includes(" ") ? `${name}\t` : name;
}
