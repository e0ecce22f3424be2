import { TRAITS } from "../../backends/traits.ts";
import type { Attachment, Context, Survey } from "../../context/gather.ts";
import { withoutHeld } from "../../context/held.ts";
import { emptyManifest } from "../../context/manifest.ts";
import { expectedBytes, mapOf, planParts } from "../../context/plan.ts";
import { fitsIn, packedBytes } from "../../context/split.ts";
import { mayFit, type WeighedFile } from "../../context/weigh.ts";
import { GravlockError } from "../../core/errors.ts";
import type { HeldFile, MessageLimits } from "../../core/message.ts";
import type { BackendName } from "../../core/runtime.ts";
import { count, listed, size } from "../../core/wording.ts";
import { survey } from "../../runs/gather.ts";
import type { Run } from "../../runs/run.ts";
import type { Question } from "./index.ts";
import type { AnswerSchema } from "./schema.ts";

/** What a question brings, whichever model is asked. */
export interface Material extends Survey {
  schema: AnswerSchema | undefined;
}

/** How a question is to be read in parts, as far as names and sizes tell. */
export interface Plan {
  frame: PartFrame;
  /** What a part has left for material. */
  room: MessageLimits;
  /** Piped input that is too long to go with the question into every part, and so is material like a file. */
  pasted: Context;
  groups: WeighedFile[][];
  /** About how much text each part will send. */
  sizes: number[];
  /** The message that asks for one answer from all the notes. */
  combining(notes: Attachment[], unread: readonly string[]): Context;
}

/** What every part has besides its own material. */
export interface PartFrame {
  bytes: number;
  /** Of a whole message. */
  limits: MessageLimits;
  around(material: Context): Context;
}

/** A frame counts in steps of this, so that another question about the same files gets the same parts, and cache. */
const FRAME_STEP_BYTES = 16_384;

const NOTES_RULE =
  "Keep exact names, values and short quotations, each with its path:line. Be brief, but leave out nothing that the answer needs.";

/** A schema becomes part of the question's words, so that notes on a part hold what its fields need. */
export async function materialOf(question: Question, run: Run): Promise<Material> {
  const { prompt, scan = [prompt] } = question;
  const schema = question.schema
    ? await (await import("./schema.ts")).AnswerSchema.read(question.schema, question.by, run)
    : undefined;
  const found = await survey({ ...question, prompt: prompt + (schema?.instruction ?? ""), scan }, run);
  return { ...found, schema };
}

/** The whole question as one context, if that fits in a message. No more is read than might. */
export async function wholeContext(
  { base, files, read }: Survey,
  limits: MessageLimits,
  held: readonly HeldFile[] = [],
): Promise<Context | undefined> {
  const known = new Set(held.filter(({ as }) => as === "numbered").map(({ path }) => path));
  if (!mayFit(files, limits.maxTextBytes, known)) return undefined;
  const context = await read(files, base);
  // A prompt alone cannot be split, so it is for the packer to refuse.
  const isBare = context.blocks.length + context.media.length === 0;
  return isBare || fitsIn(withoutHeld(context, held), limits) ? context : undefined;
}

export function planOf({ base, files }: Survey, limits: MessageLimits): Plan {
  // A diff or an error message is as much a part of the question as the words beside it.
  const isShared = packedBytes(base) <= limits.maxTextBytes / 4;
  const shared = isShared ? base.blocks : [];
  const map: Attachment[] = files.length > 0 ? [{ kind: "pasted", name: "map", text: mapOf(files) }] : [];
  const frame = frameOf(partPrompt(base.prompt), [...map, ...shared], limits);
  const room = roomIn(limits, frame);
  const pasted = { ...base, blocks: isShared ? [] : base.blocks, manifest: emptyManifest() };
  const groups = planParts(files, room);
  const sizesOf = (bytes: number) => {
    const parts = Math.ceil(bytes / room.maxTextBytes);
    return Array.from({ length: parts }, () => bytes / parts + frame.bytes);
  };
  return {
    frame,
    room,
    pasted,
    groups,
    sizes: [isShared ? 0 : packedBytes(pasted), ...groups.map(expectedBytes)].flatMap(sizesOf),
    combining: (notes, unread) => ({
      ...pasted,
      prompt: combiningPrompt(base.prompt, unread),
      blocks: [...map, ...shared, ...notes],
    }),
  };
}

export function limitsOfPart(
  backend: BackendName,
  { mediaTypes, maxMediaBytes }: MessageLimits,
): MessageLimits {
  return { maxTextBytes: TRAITS[backend].partBytes, mediaTypes, maxMediaBytes };
}

export function frameOf(prompt: string, blocks: Attachment[], limits: MessageLimits): PartFrame {
  return {
    limits,
    bytes: packedBytes({ prompt, blocks, media: [] }),
    around: (material) => ({ ...material, prompt, blocks: [...material.blocks, ...blocks] }),
  };
}

export function hasRoom({ maxTextBytes }: MessageLimits, frame: PartFrame): boolean {
  return frame.bytes <= maxTextBytes / 2;
}

export function roomIn(limits: MessageLimits, frame: PartFrame): MessageLimits {
  const maxTextBytes = limits.maxTextBytes - Math.ceil(frame.bytes / FRAME_STEP_BYTES) * FRAME_STEP_BYTES;
  if (hasRoom(limits, frame)) return { ...limits, maxTextBytes };
  const reason = `The question has to be read in parts of ${size(limits.maxTextBytes)}, and would itself take up ${size(frame.bytes)} of each.`;
  throw new GravlockError("too_large", reason, "Shorten it, and attach the long text as a file.");
}

function partPrompt(question: string): string {
  return `The material for the question below is too large for one message, so it is being read in parts, and you have one of them. An attachment called "map" lists the whole.

Do not answer yet. Write notes from which someone who will never see your part can answer: all in it that bears on the question, and whatever would have to be matched with another part, such as what it defines or relies on. ${NOTES_RULE} Do not conclude that something is missing or unused because your part lacks it. If nothing here bears on the question, say so in one line.

The question:
${question}`;
}

export function mergingPrompt(question: string): string {
  return `The attachments are notes on some parts of the material for the question below. There are too many to answer from at once.

Do not answer yet. Merge them into one set of notes, half as long at most, without what is repeated or beside the point. ${NOTES_RULE}

The question:
${question}`;
}

function combiningPrompt(question: string, unread: readonly string[]): string {
  const gap =
    unread.length > 0
      ? ` The notes do not cover all of ${count(unread.length, "file")} (${listed(unread)}), so say where that could matter.`
      : "";
  return `The material for the question below was too large for one message, so it was read in parts. The attachments hold the notes on each part. Answer from them, as one answer that does not speak of parts or notes, and keep their path:line citations as they are.${gap}

The question:
${question}`;
}
