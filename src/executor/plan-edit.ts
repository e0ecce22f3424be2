import type { DeleteAction, EditAction, WriteAction } from "../core/actions.ts";
import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { decodeText, notText, toByteString } from "../core/text.ts";
import { countRedactions } from "../workspace/secrets.ts";
import { encodeEdit, type Original } from "./edit/encode.ts";
import { lastEnding, withEndingsOf } from "./edit/endings.ts";
import { type Rewritten, replaceIn } from "./edit/replace.ts";
import { requireSize } from "./read-version.ts";

export interface EditPlan {
  change: FileChange;
  /** 0 for a write or a delete. */
  replacements: number;
  /** Some text reached outside its window, and was accepted because the file holds it only once. */
  rangeMismatch: boolean;
}

const NEW_FILE_MODE = 0o644;

/** What an edit would make of `before`, or a coded refusal. It touches nothing. `encoding` is the path's setting. */
export function planEdit(
  path: string,
  before: FileVersion | null,
  action: EditAction,
  encoding = "utf-8",
): EditPlan {
  if (before === null && action.kind !== "write") throw missingFile(path);
  if (action.kind === "delete") {
    return { change: { path, before, after: null }, replacements: 0, rangeMismatch: false };
  }
  const old = before === null ? noText(encoding) : startingText(path, before, action, encoding);
  const { byteString, ...counts } = rewrite(path, old, action);
  const markers = countRedactions(byteString);
  if (markers > 0 && markers > countRedactions(old.byteString)) {
    const reason = `The edit would write a redaction marker into ${path}, in place of the secret that it stands for.`;
    throw new GravlockError("redacted_content", reason, "Replace only the text around the marker.");
  }
  const bytes = encodeEdit(path, old, byteString);
  requireSize(path, bytes.length);
  const after = versionOf("file", bytes, before?.mode ?? NEW_FILE_MODE);
  return { change: { path, before, after }, ...counts };
}

export function missingFile(path: string): GravlockError {
  return new GravlockError("not_found", `${path} does not exist.`, "List its folder to find the right name.");
}

function startingText(path: string, before: FileVersion, action: EditAction, encoding: string): Original {
  if (action.kind === "write" && action.ifExists === "refuse") {
    throw new GravlockError("already_exists", `${path} already exists.`, "Edit it, or ask to overwrite it.");
  }
  if (before.kind === "symlink") {
    throw new GravlockError("not_text", `${path} is a symlink.`, "Edit the file that it points to.");
  }
  const decoded = decodeText(before.bytes, encoding);
  if (decoded) {
    const { text, ...format } = decoded;
    return { ...format, bytes: before.bytes, byteString: toByteString(text) };
  }
  if (action.kind === "write" && action.ifExists === "overwrite") return noText(encoding);
  throw notText(path, "change");
}

function noText(encoding: string): Original {
  return { byteString: "", encoding, bom: false, bytes: Buffer.alloc(0) };
}

function rewrite(path: string, old: Original, action: Exclude<EditAction, DeleteAction>): Rewritten {
  if (action.kind === "write") {
    requireWholeCharacters(path, [action.content]);
    return { byteString: written(old, action), replacements: 0, rangeMismatch: false };
  }
  const edits = action.kind === "replace" ? [action] : action.edits;
  requireWholeCharacters(
    path,
    edits.flatMap((edit) => [edit.expected, edit.replacement]),
  );
  return replaceIn(path, old.byteString, edits);
}

function written({ byteString: old, bom }: Original, { content, ifExists }: WriteAction): string {
  const usual = lastEnding(old);
  if (ifExists === "append") return old + withEndingsOf("", toByteString(content), usual);
  return withEndingsOf(old, toByteString(bom ? content.replace(/^\ufeff/, "") : content), usual);
}

// Node would write half a surrogate pair as U+FFFD, and as expected text it would split a character in two.
function requireWholeCharacters(path: string, texts: string[]): void {
  if (!texts.some((text) => /\p{Surrogate}/u.test(text))) return;
  const reason = `The edit of ${path} holds half of a surrogate pair, which is not a character.`;
  throw new GravlockError("not_text", reason, "Resend it with whole characters.");
}
