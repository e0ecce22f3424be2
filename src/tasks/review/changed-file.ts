import { type FileVersion, versionOf } from "../../core/change.ts";
import { linesOf } from "../../core/lines.ts";
import { type DecodedText, decodeText, type EncodingOf } from "../../core/text.ts";
import { printable } from "../../core/wording.ts";
import { diffOf } from "../../executor/diff.ts";
import { flatten } from "../../executor/lines.ts";
import { isNotebook, withoutBase64 } from "../../formats/notebook.ts";
import { isCode, syntaxOf } from "../../workspace/find-passwords.ts";
import type { Sides } from "../../workspace/git/sides.ts";
import { markerOf, type Redacted, type SecretRules } from "../../workspace/secrets.ts";
import { MAX_TEXT_BYTES, MAX_TEXT_LINES, type Omission } from "./omissions.ts";

/**
 * A file as the model is shown it, and so as quotes are checked against it: redacted, in UTF-8, with LF endings.
 * Its texts are kept as bytes, which are outside the heap, since a review holds all of its files at once.
 */
export interface ChangedFile {
  path: string;
  /** Its earlier path, which differs after a rename. */
  from: string;
  /** Empty for a new file. */
  before: Buffer;
  /** Empty for a deleted file. A symlink's text is its target. */
  after: Buffer;
  diff: Buffer;
  redacted: Redacted["found"];
  /** Set if some of its bytes did not decode. */
  fault: Pick<DecodedText, "encoding" | "undecodableLine"> | undefined;
}

/** Two texts that are small enough to compare. */
export interface ScreenedFile extends Sides {
  /** Before and after together. */
  lines: number;
  /** What the `encodings` setting gives its old name and its new. */
  encodings: [string | undefined, string | undefined];
}

/** What can be told of a file without the work of a diff. */
export function screen(sides: Sides, encodingOf: EncodingOf): ScreenedFile | Omission {
  const { path, from, before, after } = sides;
  const encodings: ScreenedFile["encodings"] = [encodingOf(from), encodingOf(path)];
  const hasSameBytes = before?.digest === after?.digest;
  const [old, now] = [measure(before, from, encodings[0]), measure(after, path, encodings[1])];
  // One NUL in a comment would otherwise take a source file out of its review.
  const shouldBeText = (old !== "binary" && old !== 0) || isCode(syntaxOf(path));
  if (now === "binary" && shouldBeText && !hasSameBytes) return { path, reason: "no_longer_text" };
  if (old === "binary" || now === "binary") return { path, reason: "binary" };
  if (old !== "too_large" && now !== "too_large") return { ...sides, encodings, lines: old + now };
  if (!hasSameBytes) return { path, reason: "too_large" };
  // A new name or mode can be shown without the text.
  return { ...sides, encodings, before: withText(before, ""), after: withText(after, ""), lines: 0 };
}

/** Compares a screened file's sides, unless nothing that may be shown has changed. */
export async function changedFile(
  sides: ScreenedFile,
  secrets: SecretRules,
): Promise<ChangedFile | Omission> {
  const { path, from, before, after, encodings } = sides;
  const [first, last] = [read(before, encodings[0]), read(after, encodings[1])];
  if (hidesChange(first, last)) return { path, reason: "undecodable" };
  if (isSameEntry(sides) && first.text === last.text) return { path, reason: "same_text" };
  const [oldText, newText] = [withoutImages(first.text, from), withoutImages(last.text, path)];
  if (isSameEntry(sides) && oldText === newText) return { path, reason: "binary" };

  // Whole files are redacted before they are compared, since a hunk may hold only part of a key.
  const [old, now] = [await secrets.redact(oldText, from), await secrets.redact(newText, path)];
  if (isSameEntry(sides) && old.text === now.text) return { path, reason: "secret" };
  const diff = diffOf({ path, before: withText(before, old.text), after: withText(after, now.text) }).text;
  const rename = from === path ? "" : `rename from ${printable(from)}\nrename to ${printable(path)}\n`;
  const { encoding, undecodableLine } = last.undecodableLine ? last : first;
  return {
    path,
    from,
    before: Buffer.from(old.text),
    after: Buffer.from(now.text),
    diff: Buffer.from(rename + diff),
    redacted: now.found.length > 0 ? now.found : old.found,
    fault: undecodableLine ? { encoding, undecodableLine } : undefined,
  };
}

/** The numbers of the old lines that its diff takes away, and of the new ones that it brings. */
export function changedLines({ diff }: Pick<ChangedFile, "diff">): Record<"removed" | "added", Set<number>> {
  const [removed, added] = [new Set<number>(), new Set<number>()];
  let [old, now] = [0, 0];
  let isInHunk = false;
  for (const line of linesOf(diff.toString())) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [old, now, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    else if (isInHunk && line[0] === "-") removed.add(old++);
    else if (isInHunk && line[0] === "+") added.add(now++);
    else if (line[0] === " ") [old, now] = [old + 1, now + 1];
  }
  return { removed, added };
}

type DecodedSide = DecodedText & { bytes: Uint8Array };

function read(version: FileVersion | null, encoding: string | undefined): DecodedSide {
  const bytes = version?.bytes ?? Buffer.alloc(0);
  const decoded = decodeText(bytes, encoding) ?? { text: "", encoding: "utf-8", bom: false };
  // A file that was saved with other line endings would otherwise have every line changed.
  return { ...decoded, bytes, text: flatten(decoded.text) };
}

/** Whether a line has changed and yet reads as before, since all bytes that do not decode look alike. */
function hidesChange(before: DecodedSide, after: DecodedSide): boolean {
  if (!before.undecodableLine || !after.undecodableLine) return false;
  const storedLines = ({ bytes }: DecodedSide) => Buffer.from(bytes).toString("latin1").split(/\r?\n/);
  const [oldStored, oldRead] = [new Set(storedLines(before)), new Set(before.text.split("\n"))];
  const stored = storedLines(after);
  return after.text
    .split("\n")
    .some((line, at) => line.includes("\ufffd") && oldRead.has(line) && !oldStored.has(stored[at] ?? ""));
}

/** Whether the name, the kind and the mode are all as they were. */
function isSameEntry({ path, from, before, after }: Sides): boolean {
  const entryOf = (version: FileVersion | null) =>
    version?.kind === "symlink" ? version.kind : version?.mode;
  return from === path && entryOf(before) === entryOf(after);
}

function withText(version: FileVersion | null, text: string): FileVersion | null {
  return version && versionOf(version.kind, Buffer.from(text), version.mode);
}

/** A notebook's plots would take up the review, and tell a model nothing. */
function withoutImages(text: string, path: string): string {
  return isNotebook(path) ? withoutBase64(text, markerOf("base64")) : text;
}

/** How many lines it has. */
function measure(
  version: FileVersion | null,
  path: string,
  encoding?: string,
): number | "binary" | "too_large" {
  if (!version) return 0;
  const whole = decodeText(version.bytes, encoding)?.text;
  if (whole === undefined) return "binary";
  const text = withoutImages(whole, path);
  if (version.bytes.length - (whole.length - text.length) > MAX_TEXT_BYTES) return "too_large";
  let lines = 0;
  for (let at = 0; at < text.length; at = text.indexOf("\n", at) + 1 || text.length) {
    if (++lines > MAX_TEXT_LINES) return "too_large";
  }
  return lines;
}
