import { GravlockError } from "../../core/errors.ts";
import { count } from "../../core/wording.ts";
import { type AgyBuild, takesMessages } from "./build.ts";

// agy drops the tail of a message past about 192,000 bytes and still reports success.
const MAX_MESSAGE_BYTES = 190_000;

// agy compacts its history near 240,000 tokens, and the first parts of anything longer would be summarized away.
const MAX_SPLIT_BYTES = 700_000;

const HEADING_BYTES = 200;
const NEWLINE = 0x0a;

/** The messages that carry `text`: itself if it fits one, or else parts that each begin with a heading. */
export function splitPrompt(text: string, build: AgyBuild): string[] {
  const [length, maxBytes] = [Buffer.byteLength(text), maxTextBytes(build)];
  if (length > maxBytes) {
    const reason = `The prompt is ${count(length, "byte")}, and this agy takes ${count(maxBytes, "byte")}.`;
    throw new GravlockError("too_large", reason, "Attach fewer files, or use the api backend.");
  }
  if (length <= MAX_MESSAGE_BYTES) return [text];
  const parts: string[] = [];
  for (let rest = Buffer.from(text); rest.length > 0; ) {
    const end = endOfPart(rest);
    parts.push(rest.toString("utf8", 0, end));
    rest = rest.subarray(end);
  }
  return parts.map((part, at) => `${headingOf(at + 1, parts.length)}\n${part}`);
}

export function maxTextBytes(build: AgyBuild): number {
  return takesMessages(build, build.formats[0]) ? MAX_SPLIT_BYTES : MAX_MESSAGE_BYTES;
}

function endOfPart(bytes: Buffer): number {
  let end = MAX_MESSAGE_BYTES - HEADING_BYTES;
  if (bytes.length <= end) return bytes.length;
  const lineEnd = bytes.lastIndexOf(NEWLINE, end - 1) + 1;
  if (lineEnd > end * 0.95) return lineEnd;
  while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
  return end;
}

function headingOf(part: number, parts: number): string {
  const instruction =
    part < parts
      ? "More follows, so do nothing yet and reply only with OK."
      : "Read the parts in order as a single text, and respond to that.";
  return `[Part ${part} of ${parts} of one message. ${instruction}]`;
}
