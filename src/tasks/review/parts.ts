import { numberLines } from "../../context/lines.ts";
import { GravlockError } from "../../core/errors.ts";
import { printable, size } from "../../core/wording.ts";
import type { ChangedFile } from "./changed-file.ts";

/** A file's share of one message, in UTF-8. */
export interface Piece {
  path: string;
  /** Its diff, or some hunks of it. */
  diff: Buffer;
  /** The file with its lines numbered, or empty when the diff goes alone. */
  whole: Buffer;
}

const MAX_PARTS = 24;
/** For the tags around an attachment, apart from its path. */
const TAG_BYTES = 100;
const HUNK_HEADER_BYTES = 64;
const NOTHING = Buffer.alloc(0);

export function pieceOf({ path, diff, after }: ChangedFile): Piece {
  return { path, diff, whole: Buffer.from(numberLines(after.toString(), 1)) };
}

/** Shares pieces out among messages of `room` bytes, in order. Only a single line can leave one too large. */
export function planParts(pieces: readonly Piece[], room: number): Piece[][] {
  return batches(
    pieces.flatMap((piece) => cutToFit(piece, room)),
    room,
    weightOf,
  );
}

export function requireFewParts(parts: number): void {
  if (parts <= MAX_PARTS) return;
  const reason = `This change needs ${parts} requests on this backend, over the limit of ${MAX_PARTS} for one review.`;
  throw new GravlockError("too_large", reason, "Name fewer paths, or use a backend that takes more at once.");
}

/** Refuses a part that no cutting could make fit. */
export function requireFit(pieces: readonly Piece[], room: number): void {
  const piece = pieces.find((piece) => weightOf(piece) > room);
  if (!piece) return;
  const reason = `A line of ${printable(piece.path)} is longer than the ${size(room)} that a message has room for.`;
  throw new GravlockError("too_large", reason, "To leave the file out, list it in .gravlockignore.");
}

export function weightOf({ path, diff, whole }: Piece): number {
  return diff.length + (whole.length > 0 ? whole.length + bytesOf(JSON.stringify(path)) + TAG_BYTES : 0);
}

function cutToFit(piece: Piece, room: number): Piece[] {
  if (weightOf(piece) <= room) return [piece];
  const [header = "", ...hunks] = piece.diff.toString().split(/(?<=\n)(?=@@ )/);
  if (hunks.length === 0) return [{ ...piece, whole: NOTHING }];
  const left = room - bytesOf(header);
  const fitting = hunks.flatMap((hunk) => (bytesOf(hunk) <= left ? hunk : cutHunk(hunk, left)));
  return batches(fitting, left, bytesOf).map((batch) => ({
    path: piece.path,
    diff: Buffer.from(header + batch.join("")),
    whole: NOTHING,
  }));
}

/** Smaller hunks, each with a header of its own, so that the line numbers stay true. */
function cutHunk(hunk: string, room: number): string[] {
  const [header = "", ...lines] = hunk.split(/(?<=\n)(?!\\)/);
  const [, oldStart, oldCount, newStart, newCount] = /-(\d+)(,\d+)? \+(\d+)(,\d+)?/.exec(header) ?? [];
  // An empty range is written as the line before it.
  let oldLine = Number(oldStart) + (oldCount === ",0" ? 1 : 0);
  let newLine = Number(newStart) + (newCount === ",0" ? 1 : 0);
  const range = (first: number, length: number) => `${length === 0 ? first - 1 : first},${length}`;
  return batches(lines, room - HUNK_HEADER_BYTES, bytesOf).map((batch) => {
    const old = batch.filter((line) => !line.startsWith("+")).length;
    const now = batch.filter((line) => !line.startsWith("-")).length;
    const text = `@@ -${range(oldLine, old)} +${range(newLine, now)} @@\n${batch.join("")}`;
    oldLine += old;
    newLine += now;
    return text;
  });
}

function batches<T>(items: readonly T[], room: number, weigh: (item: T) => number): T[][] {
  const all: T[][] = [];
  let used = 0;
  for (const item of items) {
    const [open, weight] = [all.at(-1), weigh(item)];
    const fits = open !== undefined && used + weight <= room;
    if (fits) open.push(item);
    else all.push([item]);
    used = fits ? used + weight : weight;
  }
  return all;
}

function bytesOf(text: string): number {
  return Buffer.byteLength(text);
}
