import { GravlockError } from "../../core/errors.ts";
import { countBreaks } from "../../core/lines.ts";
import {
  type DecodedText,
  decodeText,
  ENCODING_REMEDY,
  encodeText,
  fromByteString,
  toByteString,
  undecodable,
} from "../../core/text.ts";

/** A file as it is stored, and as it reads. */
export interface Original extends Omit<DecodedText, "text"> {
  bytes: Uint8Array;
  byteString: string;
}

const LF = 0x0a;
const BEYOND_ASCII = /[^\0-\x7f]/gu;

/** The bytes of a file's new text. Every byte that the edit did not aim at stays, or the edit is refused. */
export function encodeEdit(path: string, original: Original, byteString: string): Buffer {
  if (original.encoding === "utf-8" && !original.undecodableLine) {
    return Buffer.from(toByteString(original.bom ? "\ufeff" : "") + byteString, "latin1");
  }
  const [old, text] = [
    { ...original, text: fromByteString(original.byteString) },
    fromByteString(byteString),
  ];
  const bytes = encodeText(text, old);
  if (
    bytes &&
    (old.encoding.startsWith("utf-") ? !old.undecodableLine : encodeText(old.text, old)?.equals(old.bytes))
  )
    return bytes;
  const kept = spliced(old, text);
  if (kept) return kept;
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

/** For a file whose text does not give back its bytes: only the lines that differ are written anew. */
function spliced(old: Original & DecodedText, text: string): Buffer | undefined {
  const { start, oldEnd, newEnd } = differingLines(old.text, text);
  const [gone, come] = [old.text.slice(start, oldEnd), text.slice(start, newEnd)];
  // The file may be in an encoding that nobody has named, and of a new character there is no telling its bytes.
  const isForeign = (character: string) => character === "\ufffd" || !old.text.includes(character);
  if (old.undecodableLine && beyondAscii(come).some(isForeign)) return undefined;

  const format = { encoding: old.encoding, bom: old.bom && start === 0 };
  const [goneBytes, comeBytes] = [encodeText(gone, format), encodeText(come, format)];
  let from = 0;
  for (let left = countBreaks(old.text.slice(0, start)); left > 0; left--)
    from = old.bytes.indexOf(LF, from) + 1;
  const to = from + (goneBytes?.length ?? 0);
  if (!comeBytes || !goneBytes?.equals(old.bytes.subarray(from, to))) return undefined;
  const bytes = Buffer.concat([old.bytes.subarray(0, from), comeBytes, old.bytes.subarray(to)]);
  return decodeText(bytes, old.encoding)?.text === text ? bytes : undefined;
}

/** Where two texts part and where they meet again, at the starts of lines. */
function differingLines(old: string, text: string): { start: number; oldEnd: number; newEnd: number } {
  const shorter = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === text[head]) head++;
  const start = old.slice(0, head).lastIndexOf("\n") + 1;
  while (tail < shorter - start && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  const startsLine = (whole: string) => whole.length - tail === start || whole.at(-1 - tail) === "\n";
  while (tail > 0 && !(startsLine(old) && startsLine(text))) tail--;
  return { start, oldEnd: old.length - tail, newEnd: text.length - tail };
}

function beyondAscii(text: string): string[] {
  const found = new Set<string>();
  for (const [character] of text.matchAll(BEYOND_ASCII)) found.add(character);
  return [...found];
}
