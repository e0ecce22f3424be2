import type { ReplaceAction, WriteAction } from "../../../core/actions.ts";
import { GravlockError } from "../../../core/errors.ts";
import type { Span } from "../../../executor/edit/line-map.ts";
import { type EditParts, UNCLEAR_END } from "../../../formats/edit-blocks/body.ts";
import type { EditBlock } from "../../../formats/edit-blocks/index.ts";
import type { DraftFile } from "./draft-file.ts";

/** The one reading of a block that the file bears out. Throws if there is none, or more than one. */
export function chooseReading({ readings, fault, hint }: EditBlock, file: DraftFile | undefined): EditParts {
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
