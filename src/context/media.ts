/** Enough of a file to tell what it is. */
export const SNIFF_BYTES = 8192;

const MEDIA_TYPE = /^(image\/(png|jpeg|gif|webp|hei[cf])|application\/pdf)$/;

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
