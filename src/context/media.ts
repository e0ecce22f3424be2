import { statSync } from "node:fs";
import { extname } from "node:path";
import { GravlockError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import { type Media, RECORDING_AND_OFFICE_TYPES } from "../core/message.ts";
import { readStart } from "../workspace/read-file.ts";
import type { SelectedFile } from "./select.ts";

/** Enough of a file to tell what it is. */
export const SNIFF_BYTES = 8192;

const MEDIA_TYPE = /^(image\/(png|jpeg|gif|webp|hei[cf])|application\/pdf)$/;
const MAX_IN_MEMORY_BYTES = 8 * MIB;

/** By content, since a `.png` may be a JPEG, or the text that Git LFS leaves in its place. */
export async function mediaTypeOf(path: string, bytes: Buffer): Promise<string | undefined> {
  // A request for source code does not pay for loading file-type. A PDF can be all text.
  if (!bytes.includes(0) && !hasMediaName(path)) return undefined;
  const { fileTypeFromBuffer } = await import("file-type/core");
  const found = await fileTypeFromBuffer(bytes.subarray(0, SNIFF_BYTES)).catch(() => undefined);
  // An animated PNG is a valid still one, and no backend takes it by its own name.
  return found?.mime.replace("apng", "png").match(MEDIA_TYPE)?.[0];
}

export function hasMediaName(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|heic|pdf)$/i.test(path);
}

/** A file named by its own path, if it is video, audio, an Office file or a large image or PDF. It stays on disk. */
export async function mediaOnDisk(file: SelectedFile): Promise<Media | undefined> {
  if (!file.isNamed) return undefined;
  const path = file.relative;
  // These go by name, since the start of a zip or an MP4 need not tell what it holds.
  const byName = RECORDING_AND_OFFICE_TYPES[extname(path).toLowerCase()];
  const { size, mtimeMs } = statSync(file.absolute);
  if (!byName && size <= MAX_IN_MEMORY_BYTES) return undefined;
  const start = readStart(file, SNIFF_BYTES);
  const mimeType = (await mediaTypeOf(path, start)) ?? (start.includes(0) ? byName : undefined);
  if (!mimeType) return undefined;

  const subarray = (from = 0, to = size) => {
    const piece = readStart(file, Math.min(to, size) - from, from);
    const now = statSync(file.absolute);
    if (now.size === size && now.mtimeMs === mtimeMs) return piece;
    const remedy = "Ask again when nothing is writing to it.";
    throw new GravlockError("conflict", `${path} changed while it was being sent.`, remedy);
  };
  return { path, mimeType, bytes: { length: size, subarray }, modifiedAt: mtimeMs, isNamed: true };
}
