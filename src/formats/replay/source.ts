import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { decodeText } from "../../core/text.ts";
import { size } from "../../core/wording.ts";

/** An input's text, and what to call it in a message. */
export interface Source {
  name: string;
  text: string;
}

const MAX_SOURCE_BYTES = 64 * MIB;

/** Takes in a file or a pipe, and stops as soon as it is too large. */
export async function readSource(name: string, chunks: AsyncIterable<Uint8Array>): Promise<Source> {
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

/** Counted in place: a list of a large input's lines would take many times its size. */
export function lineEndsIn(text: string): number {
  let ends = 0;
  for (let at = 0; at < text.length; at++) if (endsLine(text, at)) ends++;
  return ends;
}

export function endsLine(text: string, at: number): boolean {
  return text[at] === "\n" || (text[at] === "\r" && text[at + 1] !== "\n");
}

export function faultAt(
  { name }: Pick<Source, "name">,
  line: number,
  problem: string,
  remedy: string,
): GravlockError {
  return new GravlockError("invalid_input", `${name} line ${line} ${problem}.`, remedy);
}
