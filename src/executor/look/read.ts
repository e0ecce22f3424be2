import type { ReadAction } from "../../core/actions.ts";
import { countLines, skipLines } from "../../core/lines.ts";
import { UNDECODABLE_NOTE } from "../../core/text.ts";
import { count, size } from "../../core/wording.ts";
import { requireRange } from "../lines.ts";
import { type LookScope, type Target, viewOf } from "./scope.ts";

const MAX_READ_BYTES = 256 * 1024;
const LF = 0x0a;

/** Offsets count the UTF-8 bytes of what is shown, so they mean the same in every encoding. */
export async function read(
  action: ReadAction,
  file: Target,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { startLine = 1, endLine, byteOffset = 0, byteLimit = Number.POSITIVE_INFINITY } = action;
  requireRange(file.relative, startLine, endLine);
  const view = await viewOf(file, scope);
  const lines = countLines(view.byteString);
  const from = skipLines(view.byteString, startLine - 1);
  const to = endLine === undefined ? undefined : skipLines(view.byteString, endLine - startLine + 1, from);
  const chosen = Buffer.from(view.byteString.slice(from, to), "latin1");
  const start = characterStart(chosen, Math.min(byteOffset, chosen.length));
  const end = endOf(chosen, start, byteOffset + byteLimit);
  const lineAt = (offset: number) => startLine + countLines(chosen.toString("latin1", 0, offset + 1)) - 1;
  const result = {
    path: file.relative,
    content: chosen.toString("utf8", start, end),
    ...(end > start && { start_line: lineAt(start), end_line: lineAt(end - 1) }),
    total_lines: lines,
    ...(view.redacted > 0 && { redacted: view.redacted }),
    ...(view.fault && { warning: `${view.fault} ${UNDECODABLE_NOTE}` }),
  };
  if (end === start && lines > 0) {
    return { ...result, note: `That is past the end. The file has ${count(lines, "line")}.` };
  }
  if (end === chosen.length) return result;
  const nextLine = chosen[end - 1] === LF ? lineAt(end) : undefined;
  const byOffset = `ask for the same lines from byte offset ${end}`;
  const how = nextLine ? `read on from line ${nextLine}, or ${byOffset}` : byOffset;
  const note = `${size(chosen.length - end)} more follow. To see them, ${how}.`;
  return { ...result, truncated: true, ...(nextLine && { next_line: nextLine }), next_offset: end, note };
}

/** Our own limit cuts at a line's end where it can. No cut splits a character or comes back with nothing. */
function endOf(bytes: Buffer, start: number, asked: number): number {
  const wanted = Math.min(asked, bytes.length);
  const limit = start + MAX_READ_BYTES;
  const lineEnd = wanted > limit ? bytes.lastIndexOf(LF, limit - 1) + 1 : 0;
  if (lineEnd > start) return lineEnd;
  let end = Math.max(characterStart(bytes, Math.min(wanted, limit)), Math.min(start + 1, bytes.length));
  while (continues(bytes[end])) end++;
  return end;
}

function characterStart(bytes: Buffer, offset: number): number {
  return continues(bytes[offset]) ? characterStart(bytes, offset - 1) : offset;
}

function continues(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}
