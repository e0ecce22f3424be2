import type { Media } from "../core/message.ts";
import { decodeText } from "../core/text.ts";
import { cellsOf, isNotebook, withoutBase64 } from "../formats/notebook.ts";
import { readRegularFile } from "../workspace/read-file.ts";
import { countRedactions, markerOf, type Redacted, type SecretRules } from "../workspace/secrets.ts";
import { cutLines, type LineRange, numberLines } from "./lines.ts";
import type { Manifest } from "./manifest.ts";
import { mediaTypeOf } from "./media.ts";
import type { SelectedFile } from "./select.ts";
import { MAX_CONTEXT_BYTES } from "./weigh.ts";

/** Everything that a request brings, read and redacted, before any backend's limits are known. */
export interface Context {
  prompt: string;
  blocks: Block[];
  media: Media[];
  /** Whether each line of a file starts with its number. */
  numbered: boolean;
  /** Whether the model will quote from the files in order to edit them, so that each must keep its own lines. */
  forEdits?: boolean;
  manifest: Manifest;
}

export interface Block {
  kind: "file" | "pasted";
  name: string;
  lines?: LineRange;
  text: string;
}

export async function attachPasted(
  context: Context,
  name: string,
  pasted: string,
  secrets: SecretRules,
): Promise<void> {
  const { text, found } = await secrets.redact(pasted);
  context.blocks.push({ kind: "pasted", name, text });
  context.manifest.pasted.push({ name, bytes: Buffer.byteLength(text) });
  for (const secret of found) context.manifest.redacted.push({ path: name, ...secret });
}

/** Adds a file to the context as text or as media, or records why not. */
export async function attachFile(
  context: Context,
  file: SelectedFile,
  secrets: SecretRules,
  named: string | undefined,
): Promise<void> {
  const { manifest } = context;
  const path = file.relative;
  const bytes = tryRead(file);
  const mimeType = bytes && mediaTypeOf(bytes);
  if (bytes && mimeType) {
    context.media.push({ path, mimeType, bytes });
    manifest.attached.push({ path, bytes: bytes.length, media: mimeType });
    return;
  }
  const decoded = bytes && decodeText(bytes, named);
  if (!decoded) {
    manifest.skipped.push({ path, reason: bytes ? "binary" : "unreadable" });
    return;
  }

  const wanted = abridge(decoded.text, file, context);
  const { text, found } = await secrets.redact(wanted, path);
  const cuts = file.ranges && cutLines(path, text, file.ranges);
  const parts: Pick<Block, "lines" | "text">[] = cuts ?? [{ text }];
  let sent = 0;
  for (const part of parts) {
    const shown = context.numbered ? numberLines(part.text, part.lines?.start ?? 1) : part.text;
    context.blocks.push({ kind: "file", name: path, ...part, text: shown });
    sent += Buffer.byteLength(shown);
  }
  const lines = cuts?.map((cut) => cut.lines);
  const { encoding, undecodableLine } = decoded;
  manifest.attached.push({
    path,
    bytes: sent,
    ...(wanted !== decoded.text && { abridged: true }),
    ...(lines && { lines }),
    encoding,
    ...(undecodableLine && { undecodableLine }),
  });
  for (const secret of cuts ? foundWithin(cuts, found) : found) manifest.redacted.push({ path, ...secret });
}

/** Only a notebook is changed. Where lines matter, it keeps those that it has on disk. */
function abridge(text: string, { relative, ranges }: SelectedFile, { forEdits }: Context): string {
  if (!isNotebook(relative)) return text;
  return (forEdits || ranges ? undefined : cellsOf(text)) ?? withoutBase64(text, markerOf("base64"));
}

/** A secret that starts above a range counts too, if the range's first line shows its marker. */
function foundWithin(
  cuts: { lines: LineRange; text: string }[],
  found: Redacted["found"],
): Redacted["found"] {
  const within = cuts.flatMap(({ lines: { start, end }, text }) => {
    const inside = found.filter(({ line }) => line >= start && line <= end);
    const runsIn = inside[0]?.line !== start && countRedactions(text.split("\n", 1).join("")) > 0;
    return [...(runsIn ? found.filter(({ line }) => line < start).slice(-1) : []), ...inside];
  });
  return [...new Set(within)];
}

function tryRead(file: SelectedFile): Buffer | undefined {
  try {
    return readRegularFile(file, MAX_CONTEXT_BYTES);
  } catch (error) {
    // One locked file should not cost a whole folder, but a file that was asked for by name is needed.
    if (file.incidental) return undefined;
    throw error;
  }
}
