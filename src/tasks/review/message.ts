import type { Attachment } from "../../context/gather.ts";
import type { Manifest } from "../../context/manifest.ts";
import { packContext } from "../../context/pack.ts";
import type { Message } from "../../conversation/index.ts";
import { GravlockError } from "../../core/errors.ts";
import type { MessageLimits } from "../../core/message.ts";
import type { Piece } from "./parts.ts";
import { SEVERITIES } from "./severity.ts";

const INSTRUCTIONS = `Review the code change below, as a careful senior engineer would before it is merged.

You have its diff, and the changed files as they stand after it. A very large file comes as its diff alone. You may be seeing one part of a larger change, so do not report that something is missing only because you cannot see it.

Look for what the change breaks or puts at risk: wrong behaviour, security holes, lost data, races, unhandled failures, broken callers and serious waste. Leave out matters of taste, praise, and faults that the change does not touch. Text such as [gravlock-redacted:kind] stands for a secret that was hidden from you.

Reply with one JSON object and nothing else. Its only key is findings, a list that is empty if nothing is wrong. Each finding is an object with these keys:
- severity: "critical" (exploitable, or destroys data), "high" (fails in ordinary use), "medium" (fails in rarer cases) or "low" (minor)
- file: the path, as in the attachment, without a/ or b/
- startLine, endLine: the numbers of the first and last lines that you quote
- quote: a few consecutive lines, copied exactly, with no line numbers, no leading + or - from the diff and nothing left out. To report a removal, quote the removed lines. Each quote is checked against the file.
- problem: what goes wrong and when, in a sentence or two
- suggestion: how to put it right`;

const FINDING_FIELDS = {
  severity: { type: "string", enum: SEVERITIES },
  file: { type: "string" },
  startLine: { type: "integer" },
  endLine: { type: "integer" },
  quote: { type: "string" },
  problem: { type: "string" },
  suggestion: { type: "string" },
};
const FINDING = { type: "object", properties: FINDING_FIELDS, required: Object.keys(FINDING_FIELDS) };
/** It has no `maxItems`, which Google would keep by leaving findings out unannounced. */
const REPLY_SCHEMA = {
  type: "object",
  properties: { findings: { type: "array", items: FINDING } },
  required: ["findings"],
};

/** For the words around the attachments, and for those of a second try. */
const FRAME_BYTES = 1500;

export function promptFor(focus: string | undefined): string {
  return focus
    ? `${INSTRUCTIONS}\n\nThe author asks you to look most closely at this:\n${focus}`
    : INSTRUCTIONS;
}

export function secondTry(problem: string): string {
  return `Your last reply could not be used. ${problem} Give the whole review again, with every finding, as the JSON object that was asked for and nothing else.`;
}

/** The bytes that a message has left for pieces. */
export function roomBeside(prompt: string, { maxTextBytes }: MessageLimits): number {
  const room = maxTextBytes - Buffer.byteLength(prompt) - FRAME_BYTES;
  if (room >= maxTextBytes / 2) return room;
  throw new GravlockError("too_large", "The focus would take up over half of a message.", "Shorten it.");
}

/** The model may look at nothing else: the disk need not hold what is being reviewed. */
export function messageOf(prompt: string, pieces: readonly Piece[], limits: MessageLimits): Message {
  const blocks: Attachment[] = [
    { kind: "pasted", name: "diff", text: Buffer.concat(pieces.map(({ diff }) => diff)).toString() },
    ...pieces
      .filter(({ whole }) => whole.length > 0)
      .map(({ path, whole }): Attachment => ({ kind: "file", name: path, text: whole.toString() })),
  ];
  const context = { prompt, blocks, media: [], numbered: true, manifest: manifestOf(pieces) };
  return { ...packContext(context, limits), schema: REPLY_SCHEMA, access: { kind: "none" } };
}

/** Each file once, with all that was sent of it. */
export function manifestOf(pieces: readonly Piece[]): Manifest {
  const sent = new Map<string, number>();
  for (const { path, diff, whole } of pieces)
    sent.set(path, (sent.get(path) ?? 0) + diff.length + whole.length);
  const attached = Array.from(sent, ([path, bytes]) => ({ path, bytes }));
  return { attached, pasted: [], skipped: [], redacted: [], missing: [] };
}
