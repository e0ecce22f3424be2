const SIGNATURES = [
  { mimeType: "image/png", start: /^\x89PNG\r\n/ },
  { mimeType: "image/jpeg", start: /^\xff\xd8\xff/ },
  { mimeType: "image/gif", start: /^GIF8[79]a/ },
  { mimeType: "image/webp", start: /^RIFF.{4}WEBP/s },
  { mimeType: "image/heic", start: /^.{4}ftyphei[cx]/s },
  { mimeType: "application/pdf", start: /^%PDF-\d/ },
];

/** By content, since a `.png` may be a JPEG, or the text that Git LFS leaves in its place. */
export function mediaTypeOf(bytes: Buffer): string | undefined {
  const head = bytes.toString("latin1", 0, 12);
  return SIGNATURES.find(({ start }) => start.test(head))?.mimeType;
}

export function hasMediaName(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|heic|pdf)$/i.test(path);
}
