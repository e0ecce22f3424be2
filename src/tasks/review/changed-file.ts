import { printable } from "../../context/listed.ts";
import type { FileVersion } from "../../core/change.ts";
import { type DecodedText, decodeText } from "../../core/text.ts";
import { diffOf } from "../../executor/diff.ts";
import { flatten } from "../../executor/lines.ts";
import type { Redacted, SecretRules } from "../../workspace/secrets.ts";
import type { Omission } from "./omissions.ts";
import { isSameEntry, type Screened, withoutImages, withText } from "./screen.ts";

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

export async function changedFile(sides: Screened, secrets: SecretRules): Promise<ChangedFile | Omission> {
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

type Side = DecodedText & { bytes: Uint8Array };

function read(version: FileVersion | null, encoding: string | undefined): Side {
  const bytes = version?.bytes ?? Buffer.alloc(0);
  const decoded = decodeText(bytes, encoding) ?? { text: "", encoding: "utf-8", bom: false };
  // A file that was saved with other line endings would otherwise have every line changed.
  return { ...decoded, bytes, text: flatten(decoded.text) };
}

/** Whether a line has changed and yet reads as before, since all bytes that do not decode look alike. */
function hidesChange(before: Side, after: Side): boolean {
  if (!before.undecodableLine || !after.undecodableLine) return false;
  const storedLines = ({ bytes }: Side) => Buffer.from(bytes).toString("latin1").split(/\r?\n/);
  const [oldStored, oldRead] = [new Set(storedLines(before)), new Set(before.text.split("\n"))];
  const stored = storedLines(after);
  return after.text
    .split("\n")
    .some((line, at) => line.includes("\ufffd") && oldRead.has(line) && !oldStored.has(stored[at] ?? ""));
}
