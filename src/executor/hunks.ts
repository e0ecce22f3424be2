import { diffArrays } from "diff";
import { countLines, linesOf, mapLines, skipLines } from "../core/lines.ts";
import { type DifferingLines, differingLines } from "./lines.ts";

const CONTEXT_LINES = 3;
const MARKS = { kept: " ", removed: "-", added: "+" };
const NO_ENDING = "\n\\ No newline at end of file\n";

// Past any of these, all from there to the last difference counts as replaced.
const MAX_MOVED_LINES = 2000;
const MAX_COMPARE_MS = 2000;
const MAX_WINDOWS = 16;
/** Only so many lines of each text are held at once. A window starts at a difference. */
const WINDOW_LINES = 100_000;

/**
 * The hunks of a unified diff between two texts. The library compares lines, but its `structuredPatch` holds a string
 * for each: with an edit at both ends of 12 MB of short lines, it runs out of a 128 MiB heap. Given only the part that
 * differs, it can end a hunk with no context, which git takes to mean the end of the file.
 */
export function hunksOf(old: string, now: string): { text: string; added: number; removed: number } {
  const total = { text: "", added: 0, removed: 0 };
  let [offset, line] = [0, 0];
  for (const group of grouped(old, differencesOf(old, now))) {
    const start = contextStart(old, group[0].oldStart);
    [offset, line] = [start, line + countLines(old.slice(offset, start))];
    const { body, kept, added, removed } = bodyOf(group, old, now, start);
    const [from, to] = [range(line, kept + removed), range(line + total.added - total.removed, kept + added)];
    total.text += `@@ -${from} +${to} @@\n${body}`;
    total.added += added;
    total.removed += removed;
  }
  return total;
}

/** Differences share a hunk when the lines shown around them would touch. */
function* grouped(
  old: string,
  differences: Iterable<DifferingLines>,
): Generator<[DifferingLines, ...DifferingLines[]]> {
  let group: [DifferingLines, ...DifferingLines[]] | undefined;
  let reach = 0;
  for (const difference of differences) {
    if (group && difference.oldStart <= reach) group.push(difference);
    else {
      if (group) yield group;
      group = [difference];
    }
    reach = skipLines(old, 2 * CONTEXT_LINES, difference.oldEnd);
  }
  if (group) yield group;
}

function contextStart(text: string, offset: number): number {
  let start = offset;
  for (let lines = 0; lines < CONTEXT_LINES && start > 0; lines++) {
    start = text.slice(0, start - 1).lastIndexOf("\n") + 1;
  }
  return start;
}

function bodyOf(group: readonly DifferingLines[], old: string, now: string, start: number) {
  const hunk = { body: "", kept: 0, added: 0, removed: 0 };
  const show = (kind: keyof typeof MARKS, lines: string) => {
    hunk.body += mapLines(lines, (line) => MARKS[kind] + line + (line.endsWith("\n") ? "" : NO_ENDING));
    hunk[kind] += countLines(lines);
  };
  let shown = start;
  for (const { oldStart, oldEnd, newStart, newEnd } of group) {
    show("kept", old.slice(shown, oldStart));
    show("removed", old.slice(oldStart, oldEnd));
    show("added", now.slice(newStart, newEnd));
    shown = oldEnd;
  }
  show("kept", old.slice(shown, skipLines(old, CONTEXT_LINES, shown)));
  return hunk;
}

/** `before` is how many lines come before these. */
function range(before: number, lines: number): string {
  if (lines === 0) return `${before},0`;
  return lines === 1 ? `${before + 1}` : `${before + 1},${lines}`;
}

/** Where two texts differ, in order. */
function* differencesOf(oldText: string, newText: string): Generator<DifferingLines> {
  const whole = differingLines(oldText, newText);
  const [old, now] = [oldText.slice(0, whole.oldEnd), newText.slice(0, whole.newEnd)];
  let { oldStart, newStart } = whole;
  for (let windows = 0; windows < MAX_WINDOWS; windows++) {
    const steps = compare(windowOf(old, oldStart), windowOf(now, newStart));
    if (steps.length === 0) break;
    for (const { removed, added, kept } of steps) {
      const [oldEnd, newEnd] = [skipLines(old, removed, oldStart), skipLines(now, added, newStart)];
      if (removed + added > 0) yield { oldStart, oldEnd, newStart, newEnd };
      [oldStart, newStart] = [skipLines(old, kept, oldEnd), skipLines(now, kept, newEnd)];
    }
    const same = differingLines(old.slice(oldStart), now.slice(newStart)).oldStart;
    [oldStart, newStart] = [oldStart + same, newStart + same];
  }
  if (oldStart < old.length || newStart < now.length) yield { ...whole, oldStart, newStart };
}

function windowOf(text: string, from: number): string[] {
  return [...linesOf(text.slice(from, skipLines(text, WINDOW_LINES, from)))];
}

/**
 * Each run of kept lines, with how many were removed and added before it. What follows the last may differ only because
 * the windows end there, so it is left for the next. There are none if no line is shared, or too many have moved.
 */
function compare(old: string[], now: string[]): { removed: number; added: number; kept: number }[] {
  // The library sets aside the lines that only one side has. They cost it nothing, yet count towards its limit.
  const lacking = (lines: string[], other: Set<string>) => lines.filter((line) => !other.has(line)).length;
  const oneSided = lacking(old, new Set(now)) + lacking(now, new Set(old));
  if (oneSided === old.length + now.length) return [];
  const effort = { maxEditLength: oneSided + MAX_MOVED_LINES, timeout: MAX_COMPARE_MS };
  const steps = [];
  let [removed, added] = [0, 0];
  for (const part of diffArrays(old, now, effort) ?? []) {
    if (part.removed) removed += part.count;
    else if (part.added) added += part.count;
    else {
      steps.push({ removed, added, kept: part.count });
      [removed, added] = [0, 0];
    }
  }
  return steps;
}
