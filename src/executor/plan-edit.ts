import type { EditAction, WriteAction } from "../core/actions.ts";
import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { countBreaks } from "../core/lines.ts";
import {
  type DecodedText,
  decodeText,
  ENCODING_REMEDY,
  encodeText,
  fromByteString,
  notText,
  toByteString,
  undecodable,
} from "../core/text.ts";
import { countRedactions } from "../workspace/secrets.ts";
import { replaceIn } from "./edit/replace.ts";
import { differingLines, lastEnding, withEndingsOf } from "./lines.ts";
import { requireSize } from "./read-version.ts";

interface EditPlan {
  change: FileChange;
  /** 0 for a write or a delete. */
  replacements: number;
  /** Some text reached outside its window, and was accepted because the file holds it only once. */
  rangeMismatch: boolean;
}

/** A file as it is stored, and as it reads. */
interface OriginalFile extends Omit<DecodedText, "text"> {
  bytes: Uint8Array;
  byteString: string;
}

const NEW_FILE_MODE = 0o644;
const LF = 0x0a;
const BEYOND_ASCII = /[^\0-\x7f]/gu;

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

function startingText(path: string, before: FileVersion, action: EditAction, encoding: string): OriginalFile {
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

function noText(encoding: string): OriginalFile {
  return { byteString: "", encoding, bom: false, bytes: Buffer.alloc(0) };
}

function rewrite(path: string, old: OriginalFile, action: Exclude<EditAction, { kind: "delete" }>) {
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

function written({ byteString: old, bom }: OriginalFile, { content, ifExists }: WriteAction): string {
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

/** The bytes of a file's new text. Every byte that the edit did not aim at stays, or the edit is refused. */
function encodeEdit(path: string, old: OriginalFile, byteString: string): Buffer {
  if (old.encoding === "utf-8" && !old.undecodableLine) {
    return Buffer.from(toByteString(old.bom ? "\ufeff" : "") + byteString, "latin1");
  }
  const isLossless = encodesBack(old);
  const text = fromByteString(byteString);
  const bytes = (isLossless && encodeText(text, old)) || withLinesSpliced(old, text);
  if (bytes) return bytes;
  const fault = undecodable(path, old);
  if (fault) throw new GravlockError("not_text", `${fault} This edit could damage it.`, ENCODING_REMEDY);

  const name = old.encoding.toUpperCase();
  const missing = beyondAscii(text).find((character) => !encodeText(character, old));
  const [reason, remedy] = missing
    ? [`cannot hold "${missing}"`, "Write that character as an escape"]
    : [
        "has two spellings for a character here, and the edit would change which is used",
        "Edit fewer lines at once",
      ];
  throw new GravlockError(
    "not_text",
    `${path} is in ${name}, which ${reason}.`,
    `${remedy}, or convert the file first.`,
  );
}

function encodesBack(file: OriginalFile): boolean {
  if (file.encoding.startsWith("utf-")) return !file.undecodableLine;
  return encodeText(fromByteString(file.byteString), file)?.equals(file.bytes) === true;
}

/** For a file whose text does not give back its bytes: only the lines that differ are written anew. */
function withLinesSpliced(old: OriginalFile, text: string): Buffer | undefined {
  const oldText = fromByteString(old.byteString);
  const { oldStart: start, oldEnd, newEnd } = differingLines(oldText, text);
  const [gone, come] = [oldText.slice(start, oldEnd), text.slice(start, newEnd)];
  // The file may be in an encoding that nobody has named, and of a new character there is no telling its bytes.
  const isForeign = (character: string) => character === "\ufffd" || !oldText.includes(character);
  if (old.undecodableLine && beyondAscii(come).some(isForeign)) return undefined;

  const format = { encoding: old.encoding, bom: old.bom && start === 0 };
  const [goneBytes, comeBytes] = [encodeText(gone, format), encodeText(come, format)];
  let from = 0;
  for (let left = countBreaks(oldText.slice(0, start)); left > 0; left--)
    from = old.bytes.indexOf(LF, from) + 1;
  const to = from + (goneBytes?.length ?? 0);
  if (!comeBytes || !goneBytes?.equals(old.bytes.subarray(from, to))) return undefined;
  const bytes = Buffer.concat([old.bytes.subarray(0, from), comeBytes, old.bytes.subarray(to)]);
  return decodeText(bytes, old.encoding)?.text === text ? bytes : undefined;
}

function beyondAscii(text: string): string[] {
  const found = new Set<string>();
  for (const [character] of text.matchAll(BEYOND_ASCII)) found.add(character);
  return [...found];
}
