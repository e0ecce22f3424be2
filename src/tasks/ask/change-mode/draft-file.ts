import type { ReplaceAction, WriteAction } from "../../../core/actions.ts";
import type { FileVersion } from "../../../core/change.ts";
import { GravlockError } from "../../../core/errors.ts";
import { decodeText } from "../../../core/text.ts";
import { count, some } from "../../../core/wording.ts";
import { LineMap, type Span } from "../../../executor/edit/line-map.ts";
import { occurrences } from "../../../executor/edit/occurrences.ts";
import { type EditParts, UNCLEAR_END } from "../../../formats/edit-blocks/body.ts";
import type { EditBlock } from "../../../formats/edit-blocks/index.ts";

type LineHint = EditBlock["hint"];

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
  originOf(old: string, hint: LineHint): number | undefined {
    return pick(this.original, old, hint);
  }

  /** Where that text is now. Throws the reason if there is no one such place. */
  find(old: string, hint: LineHint): Span {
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

  #shifted({ first, last }: NonNullable<LineHint>): LineHint {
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
function pick(map: LineMap, old: string, hint: LineHint): number | undefined {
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

/** The one reading of a block that the file bears out. Throws if there is none, or more than one. */
export function chooseParts({ readings, fault, hint }: EditBlock, file: DraftFile | undefined): EditParts {
  // A line that reads NEW: is part of OLD if the file has it there.
  const old = (readings.findLast((reading) => file?.holds(reading.old)) ?? readings[0])?.old ?? "";
  const candidates = readings.filter((reading) => reading.old === old);
  const above = file?.original.flat.slice(0, file.originOf(old, hint) ?? 0) ?? "";
  const isInCode = (above.match(/^(```|~~~)/gm)?.length ?? 0) % 2 === 1;
  const [reading, rival] = candidates.filter(({ startsInCode }) => isInCode || !startsInCode);
  if (!reading || rival) throw malformed(fault ?? UNCLEAR_END);

  const [, ...inner] = reading.new.split("\nOLD:\n");
  const second = inner[0]?.split("\nNEW:")[0];
  if (second && !old.includes("OLD:") && file?.holds(second))
    throw malformed("The block holds more than one edit.");
  return reading;
}

/** The action that a reading stands for, and the part of the file that it replaces. */
export function actionFor(
  reading: EditParts,
  { hint }: EditBlock,
  file: DraftFile,
): { action: ReplaceAction | WriteAction; span: Span } {
  const { path, map, version } = file;
  if (reading.old === "") {
    if (version && version.bytes.length > 0) {
      const reason = `An empty OLD creates a file, and ${path} already exists.`;
      throw new GravlockError("already_exists", reason, "To insert, put a neighbouring line in OLD and NEW.");
    }
    const content = reading.new === "" || reading.new.endsWith("\n") ? reading.new : `${reading.new}\n`;
    const ifExists = version ? "overwrite" : "refuse";
    return { action: { kind: "write", path, content, ifExists }, span: { start: 0, end: 0 } };
  }
  if (!version)
    throw new GravlockError("not_found", `${path} does not exist.`, "An empty OLD would create it.");
  const found = file.find(reading.old, hint);
  const span = reading.new === "" ? withLineBreak(found, map.flat) : found;
  const window = { startLine: map.lineAt(span.start), endLine: map.lineAt(span.end - 1) };
  const expected = map.flat.slice(span.start, span.end);
  return { action: { kind: "replace", path, ...window, expected, replacement: reading.new }, span };
}

/** A block cannot spell its last line break, so deleting whole lines would leave a blank one. */
function withLineBreak({ start, end }: Span, text: string): Span {
  if (start > 0 && text[start - 1] !== "\n") return { start, end };
  if (text[end] === "\n") return { start, end: end + 1 };
  const isLastLine = end === text.length && start > 0 && !text.endsWith("\n");
  return { start: isLastLine ? start - 1 : start, end };
}

function malformed(reason: string): GravlockError {
  return new GravlockError("bad_reply", reason, "None of it was used.");
}
