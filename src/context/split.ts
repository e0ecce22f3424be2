import { countLines, linesOf } from "../core/lines.ts";
import type { MessageLimits } from "../core/message.ts";
import type { Attachment, Context } from "./gather.ts";
import { type AttachedFile, emptyManifest } from "./manifest.ts";

/** For the tags around an attachment, apart from its name. */
export const TAG_BYTES = 90;
/** For our own words around the attachments. */
const FRAME_BYTES = 1000;
const MAX_NUMBER_BYTES = 12;

/** The most text that `packQuestion` can make of a context, found without making it. */
export function packedBytes({ prompt, blocks, media }: Pick<Context, "prompt" | "blocks" | "media">): number {
  const tags = media.reduce((sum, { path }) => sum + tagBytes(path), 0);
  return blocks.reduce((sum, block) => sum + weightOf(block), Buffer.byteLength(prompt) + FRAME_BYTES + tags);
}

export function fitsIn(context: Context, limits: MessageLimits): boolean {
  const media = context.media.reduce((sum, file) => sum + mediaBytes(file, limits), 0);
  return packedBytes(context) <= limits.maxTextBytes && media <= limits.maxMediaBytes;
}

/**
 * Shares attachments out among contexts, in order, so that each one's fit in `room`. A text too long for one is
 * cut between lines, and only a line that is too long within itself. Each manifest lists just what is attached.
 */
export function splitContext(context: Context, room: MessageLimits): Context[] {
  const files = new Map(context.manifest.attached.map((file) => [file.path, file]));
  const parts: Context[] = [];
  const used = { text: 0, media: 0 };
  const partFor = (text: number, media: number, file: AttachedFile | undefined): Context => {
    let part = parts.at(-1);
    if (!part || used.text + text > room.maxTextBytes || (media && used.media + media > room.maxMediaBytes)) {
      part = { ...context, blocks: [], media: [], manifest: emptyManifest() };
      parts.push(part);
      Object.assign(used, { text: 0, media: 0 });
    }
    used.text += text;
    used.media += media;
    if (file) part.manifest.attached.push(file);
    return part;
  };

  for (const whole of context.blocks) {
    const file = whole.kind === "file" ? files.get(whole.name) : undefined;
    const weight = weightOf(whole);
    for (const block of weight > room.maxTextBytes ? cut(whole, room.maxTextBytes) : [whole]) {
      const share = { bytes: Buffer.byteLength(block.text), ...(block.lines && { lines: [block.lines] }) };
      partFor(block === whole ? weight : weightOf(block), 0, file && { ...file, ...share }).blocks.push(
        block,
      );
    }
  }
  for (const file of context.media)
    partFor(tagBytes(file.path), mediaBytes(file, room), files.get(file.path)).media.push(file);
  return parts;
}

function* cut(block: Attachment, room: number): Generator<Attachment> {
  const left = room - tagBytes(block.name);
  let [from, to, used] = [0, 0, 0];
  let [first, last] = [block.lines?.start ?? 1, 0];
  const taken = () => ({ ...block, lines: { start: first, end: last }, text: block.text.slice(from, to) });
  let number = first;
  for (const line of linesOf(block.text)) {
    for (const piece of piecesOf(line, left - MAX_NUMBER_BYTES)) {
      const weight = Buffer.byteLength(piece) + (block.kind === "file" ? numberBytes(number) : 0);
      if (used + weight > left) {
        yield taken();
        [from, first, used] = [to, number, 0];
      }
      to += piece.length;
      used += weight;
      last = number;
    }
    number++;
  }
  yield taken();
}

/** A line in pieces of whole characters, each of which fits. */
function piecesOf(line: string, room: number): string[] {
  // No character takes more than three bytes for each UTF-16 unit.
  if (line.length * 3 <= room) return [line];
  const [encoder, buffer] = [new TextEncoder(), new Uint8Array(room)];
  const pieces: string[] = [];
  for (let start = 0; start < line.length; ) {
    const { read } = encoder.encodeInto(line.slice(start, start + room + 1), buffer);
    pieces.push(line.slice(start, start + read));
    start += read;
  }
  return pieces;
}

function weightOf({ kind, name, lines, text }: Attachment): number {
  const first = lines?.start ?? 1;
  const end = kind === "file" ? first + countLines(text) : first;
  let numbers = 0;
  // One step for each length of number.
  for (let from = first; from < end; from = 10 ** String(from).length)
    numbers += (Math.min(end, 10 ** String(from).length) - from) * numberBytes(from);
  return tagBytes(name) + Buffer.byteLength(text) + numbers;
}

function numberBytes(line: number): number {
  return `${line}| `.length;
}

function tagBytes(name: string): number {
  return TAG_BYTES + Buffer.byteLength(JSON.stringify(name));
}

/** What a backend does not take is left out, and so weighs nothing. */
function mediaBytes({ mimeType, bytes }: Context["media"][number], { mediaTypes }: MessageLimits): number {
  return mediaTypes.includes(mimeType) ? bytes.length : 0;
}
