import { GravlockError } from "../core/errors.ts";
import { countLines, skipLines } from "../core/lines.ts";
import { count } from "../core/wording.ts";

/** From 1, with both ends included. */
export interface LineRange {
  start: number;
  end: number;
}

// `:10`, `:10-40`, `:10-`, `#L10-L40`, several with commas between, and a compiler's `:10:5`.
const SUFFIX = /[:#](L?\d+(?:[-–]L?\d*)?(?:,L?\d+(?:[-–]L?\d*)?)*)(?::\d+)?$/;

/** A name without its line ranges, and those ranges, if it ends with any. */
export function splitRanges(name: string): { path: string; ranges: LineRange[] } | undefined {
  const match = SUFFIX.exec(name);
  if (!match?.[1] || match.index === 0) return undefined;
  const ranges = match[1].split(",").map((range) => {
    const [start, end = start] = range.replaceAll("L", "").split(/[-–]/);
    return { start: Number(start), end: end === "" ? Infinity : Number(end) };
  });
  return { path: name.slice(0, match.index), ranges };
}

/** The lines that the ranges cover, each once and in order. A range may run past the end, but not start there. */
export function cutLines(
  path: string,
  text: string,
  ranges: readonly LineRange[],
): { lines: LineRange; text: string }[] {
  const lines = countLines(text);
  for (const { start, end } of ranges) {
    if (start < 1 || start > end || start > lines) {
      const range = end === start || end === Infinity ? `line ${start}` : `lines ${start}-${end}`;
      const reason = `${path} has ${count(lines, "line")}, so ${range} cannot be attached.`;
      throw new GravlockError(
        "invalid_usage",
        reason,
        "Give a range within the file, first line first, counting from 1.",
      );
    }
  }
  const merged = mergeRanges(ranges.map(({ start, end }) => ({ start, end: Math.min(end, lines) })));
  let [offset, line] = [0, 1];
  return merged.map((range) => {
    const from = skipLines(text, range.start - line, offset);
    [offset, line] = [skipLines(text, range.end - range.start + 1, from), range.end + 1];
    return { lines: range, text: text.slice(from, offset) };
  });
}

/** The same lines, each once and in order. */
export function mergeRanges(ranges: readonly LineRange[]): LineRange[] {
  const merged: LineRange[] = [];
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start <= last.end + 1) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

export function numberLines(text: string, first: number): string {
  let line = first;
  return text && `${first}| ${text.replace(/\n(?!$)/g, () => `\n${++line}| `)}`;
}
