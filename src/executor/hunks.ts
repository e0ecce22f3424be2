import { diffArrays } from "diff";
import { linesOf } from "./lines.ts";

/** Lines that differ, counted from 0 with the ends left out. */
interface Block {
  oldStart: number;
  oldEnd: number;
  newStart: number;
  newEnd: number;
}

const CONTEXT_LINES = 3;
// Past either of these, everything from the first difference to the last is shown as replaced.
const EFFORT = { maxEditLength: 2000, timeout: 2000 };

/** The hunks of a unified diff between two texts. */
export function hunksOf(oldText: string, newText: string): { text: string; added: number; removed: number } {
  const [old, now] = [linesOf(oldText), linesOf(newText)];
  const blocks = blocksOf(old, now);
  const hunks: Block[][] = [];
  for (const block of blocks) {
    const open = hunks.at(-1);
    if (open && block.oldStart - (open.at(-1)?.oldEnd ?? 0) <= 2 * CONTEXT_LINES) open.push(block);
    else hunks.push([block]);
  }
  return {
    text: hunks.map((hunk) => formatted(hunk, old, now)).join(""),
    added: blocks.reduce((sum, block) => sum + block.newEnd - block.newStart, 0),
    removed: blocks.reduce((sum, block) => sum + block.oldEnd - block.oldStart, 0),
  };
}

function blocksOf(old: string[], now: string[]): Block[] {
  let [start, oldEnd, newEnd] = [0, old.length, now.length];
  while (start < oldEnd && old[start] === now[start]) start++;
  while (oldEnd > start && newEnd > start && old[oldEnd - 1] === now[newEnd - 1]) {
    oldEnd--;
    newEnd--;
  }
  const pairs = commonLines(old.slice(start, oldEnd), now.slice(start, newEnd));
  pairs.push([oldEnd - start, newEnd - start]);
  return pairs.flatMap(([oldAt, newAt], at) => {
    const [oldBefore, newBefore] = pairs[at - 1] ?? [-1, -1];
    if (oldAt === oldBefore + 1 && newAt === newBefore + 1) return [];
    const [oldStart, newStart] = [start + oldBefore + 1, start + newBefore + 1];
    return [{ oldStart, oldEnd: start + oldAt, newStart, newEnd: start + newAt }];
  });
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

function formatted(blocks: Block[], old: string[], now: string[]): string {
  const [first] = blocks;
  const last = blocks.at(-1);
  if (!first || !last) return "";
  const lead = Math.min(CONTEXT_LINES, first.oldStart);
  const trail = Math.min(CONTEXT_LINES, old.length - last.oldEnd);
  const body = blocks.map(
    (block, at) =>
      marked("-", old.slice(block.oldStart, block.oldEnd)) +
      marked("+", now.slice(block.newStart, block.newEnd)) +
      marked(" ", old.slice(block.oldEnd, blocks[at + 1]?.oldStart ?? block.oldEnd + trail)),
  );
  const from = range(first.oldStart - lead, last.oldEnd + trail);
  const to = range(first.newStart - lead, last.newEnd + trail);
  return `@@ -${from} +${to} @@\n${marked(" ", old.slice(first.oldStart - lead, first.oldStart))}${body.join("")}`;
}

function range(start: number, end: number): string {
  if (end === start) return `${start},0`;
  return end === start + 1 ? `${end}` : `${start + 1},${end - start}`;
}

function marked(mark: string, lines: string[]): string {
  const ended = (line: string) => (line.endsWith("\n") ? line : `${line}\n\\ No newline at end of file\n`);
  return lines.map((line) => mark + ended(line)).join("");
}
