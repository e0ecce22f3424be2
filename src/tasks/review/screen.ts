import { type FileVersion, versionOf } from "../../core/change.ts";
import { decodeText, type EncodingOf } from "../../core/text.ts";
import { isNotebook, withoutBase64 } from "../../formats/notebook.ts";
import type { Sides } from "../../workspace/git-sides.ts";
import { isCode, syntaxOf } from "../../workspace/is-credential.ts";
import { markerOf } from "../../workspace/secrets.ts";
import { MAX_TEXT_BYTES, MAX_TEXT_LINES } from "./limits.ts";
import type { Omission } from "./omissions.ts";

/** Two texts that are small enough to compare. */
export interface Screened extends Sides {
  /** Before and after together. */
  lines: number;
  /** What the `encodings` setting gives its old name and its new. */
  encodings: [string | undefined, string | undefined];
}

/** What can be told of a file without the work of a diff. */
export function screen(sides: Sides, encodingOf: EncodingOf): Screened | Omission {
  const { path, from, before, after } = sides;
  const encodings: Screened["encodings"] = [encodingOf(from), encodingOf(path)];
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

/** Whether the name, the kind and the mode are all as they were. */
export function isSameEntry({ path, from, before, after }: Sides): boolean {
  const entryOf = (version: FileVersion | null) =>
    version?.kind === "symlink" ? version.kind : version?.mode;
  return from === path && entryOf(before) === entryOf(after);
}

export function withText(version: FileVersion | null, text: string): FileVersion | null {
  return version && versionOf(version.kind, Buffer.from(text), version.mode);
}

/** A notebook's plots would take up the review, and tell a model nothing. */
export function withoutImages(text: string, path: string): string {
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
