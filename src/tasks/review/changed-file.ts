import { printable } from "../../context/listed.ts";
import { type FileVersion, versionOf } from "../../core/change.ts";
import { decodeText } from "../../core/text.ts";
import { diffOf } from "../../executor/diff.ts";
import { flatten } from "../../executor/lines.ts";
import type { Redacted, SecretRules } from "../../workspace/secrets.ts";
import type { Omission } from "./omissions.ts";
import type { Sides } from "./sides.ts";

/** A file as the model is shown it, and so as quotes are checked against it: decoded, redacted, with LF endings. */
export interface ChangedFile {
  path: string;
  /** Its earlier path, which differs after a rename. */
  from: string;
  /** Empty for a new file. */
  before: string;
  /** Empty for a deleted file. A symlink's text is its target. */
  after: string;
  diff: string;
  redacted: Redacted["found"];
}

/** Gives nothing for a file that turns out not to have changed. */
export async function changedFile(
  sides: Sides,
  secrets: SecretRules,
): Promise<ChangedFile | Omission | undefined> {
  const { path, from, before, after } = sides;
  const sameEntry = from === path && entryOf(before) === entryOf(after);
  if (sameEntry && before?.digest === after?.digest) return undefined;
  const [oldText, newText] = [textOf(before), textOf(after)];
  if (oldText === undefined || newText === undefined) return { path, reason: "binary" };
  if (sameEntry && oldText === newText) return { path, reason: "same_text" };

  // Whole files are redacted before they are compared, since a hunk may hold only part of a key.
  const [old, now] = [await secrets.redact(oldText, from), await secrets.redact(newText, path)];
  if (sameEntry && old.text === now.text) return { path, reason: "secret" };
  const diff = diffOf({ path, before: withText(before, old.text), after: withText(after, now.text) }).text;
  const rename = from === path ? "" : `rename from ${printable(from)}\nrename to ${printable(path)}\n`;
  const redacted = now.found.length > 0 ? now.found : old.found;
  return { path, from, before: old.text, after: now.text, diff: rename + diff, redacted };
}

function entryOf(version: FileVersion | null): string | number | undefined {
  return version?.kind === "symlink" ? version.kind : version?.mode;
}

// Under autocrlf the disk has CRLF and the repository LF, which would make every line a change.
function textOf(version: FileVersion | null): string | undefined {
  const text = version ? decodeText(version.bytes)?.text : "";
  return text && flatten(text);
}

function withText(version: FileVersion | null, text: string): FileVersion | null {
  return version && versionOf(version.kind, Buffer.from(text), version.mode);
}
