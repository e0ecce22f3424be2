import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

export interface Captured {
  text: string;
  /** Characters that did not fit. */
  dropped: number;
}

/** Reads a stream to its end as UTF-8, keeping at most `maxChars` from its start or its end. */
export async function capture(stream: Readable, maxChars: number, keep: "head" | "tail"): Promise<Captured> {
  let text = "";
  let total = 0;
  for await (const piece of decoded(stream)) {
    total += piece.length;
    if (keep === "tail" || text.length < maxChars) text += piece;
    if (keep === "tail" && text.length > 2 * maxChars) text = text.slice(-maxChars);
  }
  text = keep === "head" ? text.slice(0, maxChars) : text.slice(-maxChars);
  return { text, dropped: total - text.length };
}

export interface OutputLine {
  /** Without its line ending. */
  text: string;
  /** The line was longer than the limit: this is its start, and the rest is skipped. */
  cut: boolean;
}

/** Reads a stream as UTF-8 lines, holding no more than `maxChars` of any one. */
export async function* readLines(
  stream: AsyncIterable<Uint8Array>,
  maxChars: number,
): AsyncGenerator<OutputLine> {
  let line = "";
  let skipping = false;
  for await (const piece of decoded(stream)) {
    for (const part of piece.split(/(?<=\n)/)) {
      const ends = part.endsWith("\n");
      if (!skipping) line += part;
      if (!skipping && (ends || line.length > maxChars)) {
        yield lineOf(line, maxChars);
        line = "";
        skipping = true;
      }
      if (ends) skipping = false;
    }
  }
  if (line !== "") yield { text: line, cut: false };
}

function lineOf(raw: string, maxChars: number): OutputLine {
  const ending = ["\r\n", "\n"].find((end) => raw.endsWith(end)) ?? "";
  const length = raw.length - ending.length;
  return { text: raw.slice(0, Math.min(length, maxChars)), cut: length > maxChars };
}

/** UTF-8 text as it arrives. A character split between two chunks comes out whole. */
export async function* decoded(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new StringDecoder("utf8");
  for await (const chunk of stream) yield decoder.write(chunk);
  yield decoder.end();
}
