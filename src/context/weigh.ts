import { statSync } from "node:fs";
import { GravlockError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import { decodeText, type EncodingOf } from "../core/text.ts";
import { grouped, listed, size } from "../core/wording.ts";
import { isNotebook } from "../formats/notebook.ts";
import { readStart } from "../workspace/read-file.ts";
import { type SkippedFile, totalOf } from "./manifest.ts";
import { hasMediaName, mediaOnDisk, mediaTypeOf, SNIFF_BYTES } from "./media.ts";
import type { FileSelection, SelectedFile } from "./select.ts";

/** A file, a pasted text or the prompt. */
interface Weight {
  path: string;
  bytes: number;
}

export interface WeighedFile extends SelectedFile {
  /** On disk, or 0 for media that is never in memory whole. */
  bytes: number;
}

export const PROMPT = "the prompt itself";

/** The most that is read into memory for one message, whatever the backend, and so the largest file. */
export const MAX_CONTEXT_BYTES = 64 * MIB;
/** The most that a question reads in parts. */
const MAX_SURVEY_BYTES = 256 * MIB;

export const ONE_MESSAGE_ONLY =
  "Only a question is read in parts: edits and tasks need their files in one message.";

// A folder of screenshots is wanted. A project's hundreds of icons are not.
const MAX_FOLDER_MEDIA = 16;
const MAX_FOLDER_MEDIA_BYTES = 8 * MIB;
const SNIFF_ABOVE_BYTES = 256 * 1024;
// In a request over this, small binaries too could add up to parts and a cost that are not there.
const SNIFF_ALL_ABOVE_BYTES = 4 * MIB;

/** Sets aside the large files that would not be sent anyway, without reading them. */
export async function weighFiles(
  selected: FileSelection,
  encodingOf: EncodingOf,
): Promise<{ files: WeighedFile[]; skipped: SkippedFile[] }> {
  const weighed = selected.files.map((file) => ({ file, path: file.relative, bytes: sizeOf(file) }));
  const folderMedia = new Set(weighed.filter(({ file }) => file.incidental && hasMediaName(file.relative)));
  const tooMuchMedia =
    folderMedia.size > MAX_FOLDER_MEDIA || totalOf([...folderMedia]) > MAX_FOLDER_MEDIA_BYTES;

  const sniffAbove = totalOf(weighed) > SNIFF_ALL_ABOVE_BYTES ? SNIFF_BYTES : SNIFF_ABOVE_BYTES;
  const skipped = [...selected.skipped];
  const kept: typeof weighed = [];
  for (const item of weighed) {
    if (tooMuchMedia && folderMedia.has(item)) skipped.push({ path: item.path, reason: "folder_media" });
    // It is never in memory whole, so only the backend's limit on media applies.
    else if (await mediaOnDisk(item.file)) kept.push({ ...item, bytes: 0 });
    else if (item.bytes > sniffAbove && (await startsAsBinary(item.file, encodingOf(item.path))))
      skipped.push({ path: item.path, reason: "binary" });
    else kept.push(item);
  }
  return { files: kept.map(({ file, bytes }) => ({ ...file, bytes })), skipped };
}

/** Refuses by size what cannot be one message of `maxBytes`. */
export function requireOneMessage(
  files: readonly WeighedFile[],
  others: readonly Weight[],
  maxBytes: number,
): void {
  refuseOver(MAX_CONTEXT_BYTES, [...others, ...weightsOf(files)], ONE_MESSAGE_ONLY);
  if (totalOf([...others, ...files]) > maxBytes)
    refuseOver(maxBytes, [...others, ...weightsOf(files.filter(goesAsItIs))], ONE_MESSAGE_ONLY);
}

/** Refuses by size what cannot even be read in parts. */
export function requireParts(files: readonly WeighedFile[]): void {
  const huge = weightsOf(files).find(({ bytes }) => bytes > MAX_CONTEXT_BYTES);
  const ways = "Or leave some out with --exclude.";
  if (huge) throw tooLarge("One file comes to", huge.bytes, MAX_CONTEXT_BYTES, [huge], ways);
  refuseOver(MAX_SURVEY_BYTES, weightsOf(files), ways);
}

/** False where sizes show that the files cannot be one message. Those in `free` may not have to be sent. */
export function mayFit(files: readonly WeighedFile[], maxBytes: number, free: ReadonlySet<string>): boolean {
  if (totalOf(files) <= maxBytes) return true;
  if (totalOf(files) > MAX_CONTEXT_BYTES) return false;
  let left = maxBytes;
  return files.every((file) => {
    if (!free.has(file.relative) && goesAsItIs(file)) left -= file.bytes;
    return left >= 0;
  });
}

export function refuseOver(limit: number, weights: readonly Weight[], ways = "No backend takes more."): void {
  const bytes = totalOf(weights);
  if (bytes > limit) throw tooLarge("The prompt and its files come to", bytes, limit, weights, ways);
}

function weightsOf(files: readonly WeighedFile[]): Weight[] {
  return files.map(({ relative, bytes }) => ({ path: relative, bytes }));
}

/** `what` is the subject of a sentence, and `ways` is anything that helps beyond sending less. */
export function tooLarge(
  what: string,
  bytes: number,
  limit: number,
  weights: readonly Weight[],
  ways = "",
): GravlockError {
  const largest = weights
    .toSorted((a, b) => b.bytes - a.bytes)
    .map(({ path, bytes }) => `${path} (${size(bytes)})`);
  const [over, most] =
    size(bytes) === size(limit) ? [`${grouped(bytes)} B`, `${grouped(limit)} B`] : [size(bytes), size(limit)];
  const reason = `${what} ${over}, over the limit of ${most}, so nothing was sent. Largest: ${listed(largest)}.`;
  const less =
    weights.length === 1 && weights[0]?.path === PROMPT
      ? "Shorten the prompt, or split it into several questions."
      : "Name fewer files or a line range (@file:1-200), or list generated files in .gravlockignore.";
  return new GravlockError("too_large", reason, `${less} ${ways}`.trim());
}

// A file that cannot be opened is reported when its turn comes to be read.
function sizeOf({ absolute }: SelectedFile): number {
  try {
    return statSync(absolute).size;
  } catch {
    return 0;
  }
}

/** Whether a file's size is that of its text in the message. It is not for a range, a notebook, media or UTF-16. */
function goesAsItIs(file: SelectedFile): boolean {
  if (file.ranges || isNotebook(file.relative) || hasMediaName(file.relative)) return false;
  return startOf(file)?.includes(0) === false;
}

async function startsAsBinary(file: SelectedFile, encoding: string | undefined): Promise<boolean> {
  const start = startOf(file);
  if (!start?.includes(0)) return false;
  return !decodeText(start, encoding) && !(await mediaTypeOf(file.relative, start));
}

function startOf(file: SelectedFile): Buffer | undefined {
  try {
    return readStart(file, SNIFF_BYTES);
  } catch {
    return undefined;
  }
}
