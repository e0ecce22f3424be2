import { diffArrays } from "diff";
import { linesOf, skipLines } from "../core/lines.ts";

/** Whole lines that differ, by their offsets in the old and the new text. */
export interface Difference {
  oldStart: number;
  oldEnd: number;
  newStart: number;
  newEnd: number;
}

// Past any of these, all from there to the last difference counts as replaced.
const EFFORT = { maxEditLength: 2000, timeout: 2000 };
const MAX_WINDOWS = 16;
/** Only so many lines of each text are held at once. A window starts at a difference. */
const WINDOW_LINES = 100_000;
const STRIDES = [4096, 64, 1];

/** Where two texts differ, in order. */
export function* differencesOf(oldText: string, newText: string): Generator<Difference> {
  const head = sharedHead(oldText, newText);
  const tail = sharedTail(oldText.slice(head), newText.slice(head));
  const [old, now] = [oldText.slice(0, oldText.length - tail), newText.slice(0, newText.length - tail)];
  let [oldAt, newAt] = [head, head];
  for (let windows = 0; windows < MAX_WINDOWS; windows++) {
    const pairs = commonLines(windowOf(old, oldAt), windowOf(now, newAt));
    if (pairs.length === 0) break;
    let [l, r] = [0, 0];
    for (const [nextLeft, nextRight] of pairs) {
      const [oldEnd, newEnd] = [skipLines(old, nextLeft - l, oldAt), skipLines(now, nextRight - r, newAt)];
      if (oldEnd > oldAt || newEnd > newAt) yield { oldStart: oldAt, oldEnd, newStart: newAt, newEnd };
      [oldAt, newAt] = [skipLines(old, 1, oldEnd), skipLines(now, 1, newEnd)];
      [l, r] = [nextLeft + 1, nextRight + 1];
    }
    const same = sharedHead(old.slice(oldAt), now.slice(newAt));
    [oldAt, newAt] = [oldAt + same, newAt + same];
  }
  if (oldAt < old.length || newAt < now.length) {
    yield { oldStart: oldAt, oldEnd: old.length, newStart: newAt, newEnd: now.length };
  }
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

function windowOf(text: string, from: number): string[] {
  return [...linesOf(text.slice(from, skipLines(text, WINDOW_LINES, from)))];
}

/** Like git, this first drops the lines that the other side lacks, which leaves little to compare. */
function commonLines(old: string[], now: string[]): [oldAt: number, newAt: number][] {
  const shared = (lines: string[], other: Set<string>) =>
    lines.flatMap((line, at) => (other.has(line) ? [at] : []));
  const [left, right] = [shared(old, new Set(now)), shared(now, new Set(old))];
  if (left.length === 0) return [];
  const parts = diffArrays(left, right, { ...EFFORT, comparator: (a, b) => old[a] === now[b] }) ?? [];
  const pairs: [number, number][] = [];
  let [l, r] = [0, 0];
  for (const { added, removed, count } of parts) {
    for (let at = 0; !added && !removed && at < count; at++)
      pairs.push([left[l + at] ?? 0, right[r + at] ?? 0]);
    if (!added) l += count;
    if (!removed) r += count;
  }
  return pairs;
}
