import { createHash } from "node:crypto";
import { deflateSync } from "node:zlib";
import type { FileChange, FileVersion } from "../core/change.ts";
import { some } from "../core/wording.ts";
import { gitModeOf, namesIn } from "../executor/diff.ts";
import { hunksOf } from "../executor/hunks.ts";

/** What a patch has to know of the repository that it is for. */
export interface PatchTarget {
  /** The way from its top to the workspace. `git apply` passes over, in silence, any path that lacks it. */
  prefix: string;
  /** The hash that names its objects. */
  hash: string;
}

const BASE85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE = 52;

/** A change as `git diff --binary` gives it. Nothing is decoded, so `git apply` writes the very same bytes. */
export function patchOf(files: readonly FileChange[], { prefix, hash }: PatchTarget): Buffer {
  const steps = files.flatMap(({ path, before, after }) => {
    const file = { path: prefix + path, before, after };
    const changesKind = before && after && before.kind !== after.kind;
    return changesKind
      ? [
          { ...file, after: null },
          { ...file, before: null },
        ]
      : file;
  });
  return Buffer.concat(steps.flatMap((step) => partsOf(step, hash)));
}

/** A notice on the permissions that a patch or a commit cannot carry, if there are any. */
export function lostModes(files: readonly FileChange[]): string[] {
  const lost = files.filter(({ before, after }) => {
    if (after?.kind !== "file") return false;
    return before?.kind === "file" ? (before.mode ^ after.mode) & 0o666 : !(after.mode & 0o044);
  });
  if (lost.length === 0) return [];
  return [
    `Git keeps only the executable bit, and not the permissions of ${some(lost.map(({ path }) => path))}.`,
  ];
}

function partsOf(file: FileChange, hash: string): Buffer[] {
  const { before, after } = file;
  const { heading, sides } = namesIn(file);
  const modes = modeLines(file);
  if (before?.digest === after?.digest) return modes ? [Buffer.from(heading + modes)] : [];
  const mode = after && !modes ? ` ${gitModeOf(after)}` : "";
  const header = `${heading}${modes}index ${blobId(before, hash)}..${blobId(after, hash)}${mode}\n`;
  const [old, now] = [Buffer.from(before?.bytes ?? []), Buffer.from(after?.bytes ?? [])];
  // The second literal is for `git apply --reverse`.
  if (old.includes(0) || now.includes(0))
    return [Buffer.from(`${header}GIT binary patch\n`), literalOf(now), literalOf(old)];
  const { text } = hunksOf(old.toString("latin1"), now.toString("latin1"));
  return [Buffer.from(text ? header + sides : header), Buffer.from(text, "latin1")];
}

function modeLines({ before, after }: FileChange): string {
  const [old, now] = [before && gitModeOf(before), after && gitModeOf(after)];
  if (old === now) return "";
  if (old && now) return `old mode ${old}\nnew mode ${now}\n`;
  return old ? `deleted file mode ${old}\n` : `new file mode ${now}\n`;
}

/** Git takes a binary patch only with whole ids, which it checks. */
function blobId(version: FileVersion | null, hash: string): string {
  const bytes = version?.bytes ?? new Uint8Array();
  const id = createHash(hash).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
  return version ? id : "0".repeat(id.length);
}

/** The bytes deflated, in git's base 85. Each line starts with its length: A to Z, then a to z. */
function literalOf(bytes: Buffer): Buffer {
  const packed = deflateSync(bytes);
  const padded = Buffer.concat([packed, Buffer.alloc(3)]);
  const lines = [`literal ${bytes.length}`];
  for (let start = 0; start < packed.length; start += BYTES_PER_LINE) {
    const length = Math.min(BYTES_PER_LINE, packed.length - start);
    const codes = [BASE85.charCodeAt(BASE85.indexOf("A") + length - 1)];
    for (let at = start; at < start + length; at += 4) {
      const word = padded.readUInt32BE(at);
      for (let unit = 85 ** 4; unit >= 1; unit /= 85)
        codes.push(BASE85.charCodeAt(Math.floor(word / unit) % 85));
    }
    lines.push(String.fromCharCode(...codes));
  }
  return Buffer.from(`${lines.join("\n")}\n\n`);
}
