import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { decodeText } from "../../core/text.ts";
import { grouped, size } from "../../core/wording.ts";
import { parseJson } from "../json.ts";

/** An input's text, and what to call it in a message. */
export interface ReplayInput {
  name: string;
  text: string;
}

/** A JSON value, and the line on which it starts. */
export interface LocatedValue {
  value: unknown;
  line: number;
}

type FaultAtLine = (problem: string, remedy?: string) => Error;

const MAX_SOURCE_BYTES = 64 * MIB;

const MAX_DEPTH = 64;
const MAX_VALUES = 500_000;
// Parsed, the two characters of an empty object take some sixty bytes.
const MAX_NESTED = 1_000_000;
// Far more than a model writes at once. A call is copied several times on its way into the record.
const MAX_STRING_CHARS = 10_000_000;
const CORRECT_IT = "Correct it or remove it.";

// What may start a line and is no part of any value: a comment, a code fence, or the framing of server-sent events.
// It is never inside a string, since one cannot hold a line break.
const FRAMING =
  /(?<=^|[\r\n])[ \t\ufeff]*(?:(?:#|\/\/|```|:|event:|id:|retry:)[^\r\n]*|data:(?: ?\[DONE\])?)/g;
const FRAMING_HERE = new RegExp(FRAMING, "y");

/** Takes in a file or a pipe, and stops as soon as it is too large. */
export async function readSource(name: string, chunks: AsyncIterable<Uint8Array>): Promise<ReplayInput> {
  const kept: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > MAX_SOURCE_BYTES)
      throw new GravlockError("too_large", `${name} holds more than ${size(MAX_SOURCE_BYTES)}.`, "Split it.");
    kept.push(chunk);
  }
  const bytes = Buffer.concat(kept);
  const decoded = decodeText(bytes);
  const remedy = "Save it as UTF-8.";
  if (!decoded)
    throw new GravlockError("invalid_input", `${name} is not UTF-8, or UTF-16 with a BOM.`, remedy);
  if (!decoded.undecodableLine) return { name, text: decoded.text };
  // To go on would be to write the wrong characters into the user's files.
  throw faultAt({ name }, decoded.undecodableLine, `is not valid ${decoded.encoding.toUpperCase()}`, remedy);
}

/** The objects in JSON lines, pretty-printed JSON, an array, server-sent events or any run of those. */
export function* valuesOf(source: ReplayInput): Generator<LocatedValue> {
  const { text } = source;
  let line = 1;
  let arrayLine: number | undefined;
  let count = 0;
  const fault: FaultAtLine = (problem, remedy = CORRECT_IT) => faultAt(source, line, problem, remedy);
  for (let at = pastFraming(text, 0); at < text.length; at = pastFraming(text, at + 1)) {
    const char = text.charAt(at);
    if (endsLine(text, at)) line++;
    if (char === (arrayLine ? "]" : "[")) arrayLine = arrayLine ? undefined : line;
    else if (!/[\s,]/.test(char)) {
      if (++count > MAX_VALUES)
        throw fault(`is past the limit of ${grouped(MAX_VALUES)} objects`, "Split it.");
      const { value, json } = valueAt(text, at, fault);
      yield { value, line };
      line += lineEndsIn(json);
      at += json.length - 1;
    }
  }
  if (arrayLine) throw faultAt(source, arrayLine, "opens an array that never closes", CORRECT_IT);
}

export function faultAt(
  { name }: Pick<ReplayInput, "name">,
  line: number,
  problem: string,
  remedy: string,
): GravlockError {
  return new GravlockError("invalid_input", `${name} line ${line} ${problem}.`, remedy);
}

function valueAt(text: string, start: number, fault: FaultAtLine) {
  if (text.startsWith("null", start)) return { value: null, json: "null" };
  if (text[start] !== "{") throw fault("is not a JSON object");
  const end = endOfObject(text, start, fault);
  const json = text.slice(start, end);
  const value = parseJson(json) ?? parseJson(json.replace(FRAMING, ""));
  if (value !== undefined) return { value, json };
  throw fault(
    lineEndsIn(json.trimEnd()) > 0 ? "starts an object that is not valid JSON" : "is not valid JSON",
  );
}

/** Where the object would end. Whether it is sound is for the JSON parser to say. */
function endOfObject(text: string, start: number, fault: FaultAtLine): number {
  let [depth, closed] = [0, 0];
  for (let at = start; at < text.length; at = pastFraming(text, at + 1)) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at, fault);
    if (char === "{" || char === "[") depth++;
    if (char === "}" || char === "]") {
      depth--;
      closed++;
    }
    if (depth > MAX_DEPTH) throw fault(`is nested more than ${MAX_DEPTH} levels deep`);
    if (closed > MAX_NESTED)
      throw fault(`holds more than ${grouped(MAX_NESTED)} objects and arrays`, "Split it.");
    if (depth === 0 || (char === '"' && text[at] !== '"')) return at + 1;
  }
  return text.length;
}

/** Framing is stepped over, since a copy of a large input without it would not fit beside the original. */
function pastFraming(text: string, at: number): number {
  if (at > 0 && !endsLine(text, at - 1)) return at;
  FRAMING_HERE.lastIndex = at;
  return FRAMING_HERE.test(text) ? FRAMING_HERE.lastIndex : at;
}

/** The closing quote, or else the end of the line. */
function endOfString(text: string, start: number, fault: FaultAtLine): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"' && !endsLine(text, at)) at += text[at] === "\\" ? 2 : 1;
  if (at - start - 1 <= MAX_STRING_CHARS) return at;
  throw fault(
    `holds a string of more than ${grouped(MAX_STRING_CHARS)} characters`,
    "Shorten it or remove it.",
  );
}

/** Counted in place: a list of a large input's lines would take many times its size. */
function lineEndsIn(text: string): number {
  let ends = 0;
  for (let at = 0; at < text.length; at++) if (endsLine(text, at)) ends++;
  return ends;
}

function endsLine(text: string, at: number): boolean {
  return text[at] === "\n" || (text[at] === "\r" && text[at + 1] !== "\n");
}
