import { countLines, mapLines, skipLines } from "../core/lines.ts";
import { type Difference, differencesOf } from "./differences.ts";

const CONTEXT_LINES = 3;
const MARKS = { kept: " ", removed: "-", added: "+" };
const NO_ENDING = "\n\\ No newline at end of file\n";

/** The hunks of a unified diff between two texts. */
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
function* grouped(old: string, differences: Iterable<Difference>): Generator<[Difference, ...Difference[]]> {
  let group: [Difference, ...Difference[]] | undefined;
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

function bodyOf(group: readonly Difference[], old: string, now: string, start: number) {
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
