import type { FileVersion } from "../../../core/change.ts";
import { GravlockError } from "../../../core/errors.ts";
import { decodeText } from "../../../core/text.ts";
import { count, some } from "../../../core/wording.ts";
import { LineMap, type Span } from "../../../executor/edit/line-map.ts";
import { occurrences } from "../../../executor/edit/occurrences.ts";
import type { EditBlock } from "../../../formats/edit-blocks/index.ts";

type Hint = EditBlock["hint"];

/** How far a header's line may be from the only occurrence near it. */
const SLACK_LINES = 3;

/** A file as the model saw it and as the accepted edits have left it. Offsets are in the flat text. */
export class DraftFile {
  readonly path: string;
  readonly original: LineMap;
  version: FileVersion | null;
  text: string;
  map: LineMap;
  readonly #encoding: string | undefined;
  readonly #splices: (Span & { growth: number })[] = [];

  constructor(path: string, version: FileVersion | null, encoding?: string) {
    this.path = path;
    this.#encoding = encoding;
    this.version = version;
    this.text = textOf(version, this.#encoding);
    this.map = new LineMap(this.text);
    this.original = this.map;
  }

  /** Takes on the version that came of replacing `span`. */
  advance(span: Span, version: FileVersion | null): void {
    const { length } = this.map.flat;
    this.version = version;
    this.text = textOf(version, this.#encoding);
    this.map = new LineMap(this.text);
    this.#splices.push({ ...span, growth: this.map.flat.length - length });
  }

  /** Whether the text is in the file as the model saw it, or as it is now. */
  holds(text: string): boolean {
    return [this.original, this.map].some((map) => !occurrences(map.flat, text).next().done);
  }

  /** Which occurrence the model meant, in the file as it saw it. */
  originOf(old: string, hint: Hint): number | undefined {
    return pick(this.original, old, hint);
  }

  /** Where that text is now. Throws the reason if there is no one such place. */
  find(old: string, hint: Hint): Span {
    const origin = this.originOf(old, hint);
    const found = [...occurrences(this.map.flat, old)];
    if (origin !== undefined) {
      const now = this.#follow({ start: origin, end: origin + old.length });
      const [start, another] = found.filter((at) => at >= now.start && at + old.length <= now.end);
      if (start !== undefined && another === undefined) return { start, end: start + old.length };
      throw new GravlockError(
        "conflict",
        "An earlier edit changes the same text.",
        "Start from what that edit leaves.",
      );
    }
    const before = [...occurrences(this.original.flat, old)];
    // What is left of several occurrences is no evidence that the header meant that one.
    const start = hint && before.length > 0 ? undefined : pick(this.map, old, hint && this.#shifted(hint));
    if (start !== undefined) return { start, end: start + old.length };
    if (before.length > 1) throw this.#ambiguous(before, this.original);
    if (found.length > 1) throw this.#ambiguous(found, this.map);
    const reason = `${this.path} does not hold the OLD text anywhere.`;
    throw new GravlockError("stale_edit", reason, "It has to match exactly, white space included.");
  }

  /** Where a span of the original has moved to. It grows to take in any edit that reaches into it. */
  #follow(span: Span): Span {
    let { start, end } = span;
    for (const splice of this.#splices) {
      if (splice.start >= end) continue;
      start = splice.end <= start ? start + splice.growth : Math.min(start, splice.start);
      end = Math.max(end, splice.end) + splice.growth;
    }
    return { start, end };
  }

  #shifted({ first, last }: NonNullable<Hint>): Hint {
    if (this.original.flat === "") return { first, last };
    const start = this.original.startOf(first);
    const line = this.map.lineAt(this.#follow({ start, end: start + 1 }).start);
    return { first: line, last: line + last - first };
  }

  #ambiguous(offsets: number[], map: LineMap): GravlockError {
    const lines = some(offsets.map((at) => String(map.lineAt(at))));
    const reason = `${this.path} holds the OLD text ${count(offsets.length, "time")} (lines ${lines}), and the header singles out none.`;
    return new GravlockError("ambiguous_edit", reason, "It needs the right line, or more text around it.");
  }
}

/** The only occurrence, or else the only one that starts on the hinted line, touches it, or is near it. */
function pick(map: LineMap, old: string, hint: Hint): number | undefined {
  const found = [...occurrences(map.flat, old)];
  if (found.length === 1) return found[0];
  if (!hint) return undefined;
  const within = (slack: number) => (at: number) =>
    map.lineAt(at) <= hint.last + slack && map.lineAt(at + old.length - 1) >= hint.first - slack;
  for (const fits of [(at: number) => map.lineAt(at) === hint.first, within(0), within(SLACK_LINES)]) {
    const fitting = found.filter(fits);
    if (fitting.length > 0) return fitting.length === 1 ? fitting[0] : undefined;
  }
  return undefined;
}

function textOf(version: FileVersion | null, encoding: string | undefined): string {
  return (version && decodeText(version.bytes, encoding)?.text) ?? "";
}
