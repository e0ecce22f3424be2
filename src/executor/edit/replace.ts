import type { Replacement } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { toByteString } from "../../core/text.ts";
import { grouped } from "../../core/wording.ts";
import { requireSize } from "../read-version.ts";
import { withEndingsOf } from "./endings.ts";
import { LineMap, type Span } from "./line-map.ts";
import { locate, MAX_REPLACEMENTS, places } from "./locate.ts";

export interface Rewritten {
  byteString: string;
  replacements: number;
  rangeMismatch: boolean;
}

type Splice = Span & { replacement: string };

const MAX_CHUNKS = 1000;

/** Finds every edit in a byte string as it is, and only then makes them all. */
export function replaceIn(path: string, text: string, edits: readonly Replacement[]): Rewritten {
  if (edits.length === 0 || edits.length > MAX_CHUNKS) {
    const code = edits.length === 0 ? "invalid_arguments" : "too_large";
    const reason = `The edit of ${path} has ${grouped(edits.length)} chunks.`;
    throw new GravlockError(code, reason, `Send from 1 to ${grouped(MAX_CHUNKS)} in one call.`);
  }
  const map = new LineMap(text);
  const splices: Splice[] = [];
  let rangeMismatch = false;
  for (const [at, edit] of edits.entries()) {
    const expected = toByteString(edit.expected);
    const found = inChunk(at, edits.length, () => locate(path, map, { ...edit, expected }));
    for (const span of found.spans) splices.push({ ...span, replacement: edit.replacement });
    rangeMismatch ||= found.rangeMismatch;
    if (splices.length > MAX_REPLACEMENTS) {
      const reason = `The edit of ${path} makes more than ${grouped(MAX_REPLACEMENTS)} replacements.`;
      throw new GravlockError("too_large", reason, "Do it a range of lines at a time.");
    }
  }
  splices.sort((a, b) => a.start - b.start);
  requireApart(path, splices, map);
  // Checked before the text is built, since a small call can ask for more than a string can hold.
  requireSize(
    path,
    splices.reduce((sum, each) => sum + each.replacement.length, 0),
  );
  return { byteString: spliced(text, splices, map), replacements: splices.length, rangeMismatch };
}

function inChunk<T>(at: number, chunks: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (chunks === 1 || !(error instanceof GravlockError)) throw error;
    const reason = `Chunk ${at + 1} of ${chunks} was refused, so none was applied: ${error.reason}`;
    throw new GravlockError(error.code, reason, error.remedy);
  }
}

function requireApart(path: string, sorted: Splice[], map: LineMap): void {
  const clash = sorted.find(({ start }, at) => start < (sorted[at - 1]?.end ?? 0));
  if (!clash) return;
  const reason = `Two chunks replace the same text in ${path}, at ${places([clash], map)}.`;
  throw new GravlockError("invalid_arguments", reason, "Merge them into one chunk.");
}

function spliced(text: string, sorted: Splice[], map: LineMap): string {
  let result = "";
  let copied = 0;
  for (const { start, end, replacement } of sorted) {
    const [from, to] = [map.realOffset(start), map.realOffset(end)];
    result += text.slice(copied, from);
    result += withEndingsOf(text.slice(from, to), toByteString(replacement), map.endingAt(end - 1));
    copied = to;
  }
  return result + text.slice(copied);
}
