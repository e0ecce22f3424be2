import { GravlockError } from "../core/errors.ts";
import { linesOf, mapLines, skipLines } from "../core/lines.ts";

/** Whole lines that differ, by their offsets in the old and the new text. */
export interface DifferingLines {
  oldStart: number;
  oldEnd: number;
  newStart: number;
  newEnd: number;
}

const STRIDES = [4096, 64, 1];

/** The text with every CRLF as LF. */
export function flatten(text: string): string {
  return withEnding(text, "\n");
}

export function requireRange(path: string, startLine = 1, endLine = startLine): void {
  if (Number.isInteger(startLine) && Number.isInteger(endLine) && startLine >= 1 && endLine >= startLine)
    return;
  const reason = `Lines ${startLine} to ${endLine} of ${path} are not a range.`;
  throw new GravlockError("invalid_arguments", reason, "Count from 1, and put the lower line first.");
}

/**
 * `text` with the line endings of the `old` text that it replaces. A line that was there keeps its own, a new
 * one takes that of the line in its place, and the rest take `usual`. With no `usual`, endings stay as given.
 */
export function withEndingsOf(old: string, text: string, usual: string | undefined): string {
  if (usual === undefined || !text.includes("\n")) return text;
  if (usesOnly(old, usual)) return withEnding(text, usual);
  const ended = old.slice(0, old.lastIndexOf("\n") + 1);
  const byContent = new Map<string, string>();
  for (const line of linesOf(ended)) byContent.set(withoutEnding(line), line);
  const oldLines = linesOf(ended);
  return mapLines(text, (line) => {
    if (!line.endsWith("\n")) return line;
    const [content, inPlace] = [withoutEnding(line), oldLines.next().value];
    if (inPlace !== undefined && withoutEnding(inPlace) === content) return inPlace;
    return byContent.get(content) ?? content + endingOf(inPlace ?? usual);
  });
}

/** The last line ending in a text, if it has any. */
export function lastEnding(text: string): string | undefined {
  return endingOf(text.slice(0, text.lastIndexOf("\n") + 1)) || undefined;
}

/** From where two texts part to where they last meet again. */
export function differingLines(old: string, now: string): DifferingLines {
  const head = sharedHead(old, now);
  const tail = sharedTail(old.slice(head), now.slice(head));
  return { oldStart: head, oldEnd: old.length - tail, newStart: head, newEnd: now.length - tail };
}

/** The length of the whole lines that both start with. */
function sharedHead(a: string, b: string): number {
  const length = longest(a, b, (from, to) => a.slice(from, to) === b.slice(from, to));
  return a.slice(0, length).lastIndexOf("\n") + 1;
}

/** The length of the whole lines that both end with. */
function sharedTail(a: string, b: string): number {
  const part = (text: string, from: number, to: number) => text.slice(text.length - to, text.length - from);
  const length = longest(a, b, (from, to) => part(a, from, to) === part(b, from, to));
  const startsLine = (text: string) => text.length === length || text.at(-length - 1) === "\n";
  return startsLine(a) && startsLine(b) ? length : a.length - skipLines(a, 1, a.length - length);
}

/** How far two texts agree. Comparing slices is many times faster than comparing characters. */
function longest(a: string, b: string, agree: (from: number, to: number) => boolean): number {
  const most = Math.min(a.length, b.length);
  let length = 0;
  for (const stride of STRIDES) {
    while (length + stride <= most && agree(length, length + stride)) length += stride;
  }
  return length;
}

function endingOf(line: string): string {
  if (!line.endsWith("\n")) return "";
  return line.endsWith("\r\n") ? "\r\n" : "\n";
}

function withoutEnding(line: string): string {
  return line.slice(0, line.length - endingOf(line).length);
}

/** The text with every line ending spelled this way. */
function withEnding(text: string, ending: string): string {
  if (usesOnly(text, ending)) return text;
  return mapLines(text, (line) => (line.endsWith("\n") ? withoutEnding(line) + ending : line));
}

function usesOnly(text: string, ending: string): boolean {
  return ending === "\n" ? !text.includes("\r\n") : !/(?<!\r)\n/.test(text);
}
