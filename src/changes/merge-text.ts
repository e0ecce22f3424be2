import { diff3Merge, LCS } from "node-diff3";
import { countLines, linesOf } from "../core/lines.ts";

/** From 1, with both ends included. */
export type LineSpan = [first: number, last: number];

/** A line of the base, by its place there, or else the text of one that was edited. */
type Token = number | string;

const MAX_LINES = 100_000;
/** Comparing takes time for each pair of equal lines, from a side's first edit to its last. */
const MAX_EQUAL_PAIRS = 10_000_000;
/** So many lines after the last edit are compared too, since it may just as well lie among them. */
const MARGIN_LINES = 200;

/**
 * The text with both sides' edits of `base`, or the lines of `now` at which they overlap or touch. Gives `undefined`
 * if it has too many lines, or too many equal ones, to compare in good time.
 */
export function mergeText(base: string, now: string, changed: string): string | LineSpan[] | undefined {
  if ([base, now, changed].some((text) => countLines(text) > MAX_LINES)) return undefined;
  const old = [...linesOf(base)];
  const [ours, theirs] = [now, changed].map((text) => tokensOf([...linesOf(text)], old));
  if (!ours || !theirs) return undefined;
  const textOf = (tokens: readonly Token[]) =>
    tokens.map((token) => (typeof token === "number" ? old[token] : token)).join("");

  let merged = "";
  const overlaps: LineSpan[] = [];
  for (const { ok, conflict } of diff3Merge<Token>(ours, [...old.keys()], theirs)) {
    merged += textOf(ok ?? conflict.a);
    if (!conflict || textOf(conflict.a) === textOf(conflict.b)) continue;
    // Where lines were removed, the one before them stands for the place.
    const last = Math.max(1, conflict.aIndex + conflict.a.length);
    overlaps.push([Math.min(conflict.aIndex + 1, last), last]);
  }
  return overlaps.length > 0 ? overlaps : merged;
}

/**
 * Among equal lines an edit can be read in several ways, and a merge that picks one may silently drop or double a
 * line. So a line counts as kept only if it is the same line of the base when read from either end and either side.
 */
function tokensOf(lines: readonly string[], base: readonly string[]): Token[] | undefined {
  const [down, up] = [pairingsOf(lines, base), pairingsOf(lines.toReversed(), base.toReversed())];
  if (!down || !up) return undefined;
  return lines.map((line, at) => {
    const place = down[0]?.get(at);
    const isKept =
      place !== undefined &&
      down.every((pairs) => pairs.get(at) === place) &&
      up.every((pairs) => pairs.get(lines.length - 1 - at) === base.length - 1 - place);
    return isKept ? place : line;
  });
}

/** The place in `base` of each line that it shares, as found by comparing each of the two with the other. */
function pairingsOf(lines: readonly string[], base: readonly string[]): Map<number, number>[] | undefined {
  const most = Math.min(lines.length, base.length);
  let [head, tail] = [0, 0];
  while (head < most && lines[head] === base[head]) head++;
  while (head + tail < most && lines.at(-1 - tail) === base.at(-1 - tail)) tail++;
  tail = Math.max(0, tail - MARGIN_LINES);
  const [ours, old] = [lines.slice(head, lines.length - tail), base.slice(head, base.length - tail)];
  if (equalPairs(ours, old) > MAX_EQUAL_PAIRS) return undefined;

  const ends = new Map<number, number>();
  for (let at = 0; at < head; at++) ends.set(at, at);
  for (let back = 1; back <= tail; back++) ends.set(lines.length - back, base.length - back);
  const [one, other] = [new Map(ends), ends];
  for (const [at, place] of matchesOf(ours, old)) one.set(head + at, head + place);
  for (const [place, at] of matchesOf(old, ours)) other.set(head + at, head + place);
  return [one, other];
}

function* matchesOf(one: readonly string[], other: readonly string[]): Generator<[number, number]> {
  for (let match = LCS(one, other); match.chain; match = match.chain)
    yield [match.buffer1index, match.buffer2index];
}

function equalPairs(one: readonly string[], other: readonly string[]): number {
  const amounts = new Map<string, number>();
  for (const line of one) amounts.set(line, (amounts.get(line) ?? 0) + 1);
  return other.reduce((sum, line) => sum + (amounts.get(line) ?? 0), 0);
}
