import { printable } from "../../context/listed.ts";
import type { FileVersion } from "../../core/change.ts";
import { decodeText } from "../../core/text.ts";
import { diffOf } from "../../executor/diff.ts";
import { flatten } from "../../executor/lines.ts";
import type { Redacted, SecretRules } from "../../workspace/secrets.ts";
import type { Omission } from "./omissions.ts";
import { isSameEntry, type Screened, withText } from "./screen.ts";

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
}

export async function changedFile(sides: Screened, secrets: SecretRules): Promise<ChangedFile | Omission> {
  const { path, from, before, after } = sides;
  const [oldText, newText] = [textOf(before), textOf(after)];
  if (isSameEntry(sides) && oldText === newText) return { path, reason: "same_text" };

  // Whole files are redacted before they are compared, since a hunk may hold only part of a key.
  const [old, now] = [await secrets.redact(oldText, from), await secrets.redact(newText, path)];
  if (isSameEntry(sides) && old.text === now.text) return { path, reason: "secret" };
  const diff = diffOf({ path, before: withText(before, old.text), after: withText(after, now.text) }).text;
  const rename = from === path ? "" : `rename from ${printable(from)}\nrename to ${printable(path)}\n`;
  return {
    path,
    from,
    before: Buffer.from(old.text),
    after: Buffer.from(now.text),
    diff: Buffer.from(rename + diff),
    redacted: now.found.length > 0 ? now.found : old.found,
  };
}

// Under autocrlf the disk has CRLF and the repository LF, which would make every line a change.
function textOf(version: FileVersion | null): string {
  return flatten((version && decodeText(version.bytes)?.text) ?? "");
}
