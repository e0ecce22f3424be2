import { isAscii, isUtf8, transcode } from "node:buffer";
import { MIB } from "./limits.ts";

/** As on the web, `latin1` is Windows-1252. */
export type Encoding = "utf-8" | "utf-16le" | "utf-16be" | "latin1";

/** How a file spells its text. */
export interface TextFormat {
  encoding: Encoding;
  bom: boolean;
}

export interface DecodedText extends TextFormat {
  /** Without the BOM, and with line endings as they were. */
  text: string;
}

const BOMS: readonly { encoding: Encoding; bytes: Buffer }[] = [
  { encoding: "utf-8", bytes: Buffer.of(0xef, 0xbb, 0xbf) },
  { encoding: "utf-16le", bytes: Buffer.of(0xff, 0xfe) },
  { encoding: "utf-16be", bytes: Buffer.of(0xfe, 0xff) },
];
const SAMPLE_BYTES = 8192;

// Windows has these at bytes 0x80 to 0x9f, where Node's Latin-1, and on Node 20 its TextDecoder, has control codes.
const WINDOWS_SIGNS = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
const WINDOWS_SIGN = new RegExp(`[${WINDOWS_SIGNS}]`, "g");
export const BEYOND_LATIN1 = new RegExp(`[^\\0-\\x7f\\xa0-\\xff${WINDOWS_SIGNS}]`, "u");

/**
 * Reads bytes as text, or gives `undefined` for a binary. Nothing is lost on the way:
 * `encodeText` turns the result back into the very same bytes.
 */
export function decodeText(content: Uint8Array): DecodedText | undefined {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  const bom = BOMS.find((mark) => mark.bytes.equals(bytes.subarray(0, mark.bytes.length)));
  const body = bytes.subarray(bom?.bytes.length);
  const encoding = encodingOf(body, bom?.encoding);
  if (encoding === undefined) return undefined;
  const text = decode(body, encoding);
  if (text.includes("\0") || (encoding !== "utf-8" && isMostlyControls(text))) return undefined;
  return { text, encoding, bom: bom !== undefined };
}

/** The bytes of `text` in `format`, or `undefined` when Latin-1 has no way to write it. */
export function encodeText(text: string, { encoding, bom }: TextFormat): Buffer | undefined {
  if (encoding === "latin1") {
    const byteOf = (sign: string) => String.fromCharCode(0x80 + WINDOWS_SIGNS.indexOf(sign));
    return BEYOND_LATIN1.test(text) ? undefined : Buffer.from(text.replace(WINDOWS_SIGN, byteOf), "latin1");
  }
  const marked = bom ? `\ufeff${text}` : text;
  return encoding === "utf-16be" ? Buffer.from(marked, "utf16le").swap16() : Buffer.from(marked, encoding);
}

function encodingOf(body: Buffer, declared: Encoding | undefined): Encoding | undefined {
  const encoding = declared ?? unmarkedUtf16(body);
  if (encoding === "utf-16le" || encoding === "utf-16be") return body.length % 2 === 0 ? encoding : undefined;
  if (isUtf8(body)) return "utf-8";
  return declared ? undefined : "latin1";
}

/** Without a BOM, UTF-16 shows as a NUL in every other byte of mostly Western text. */
function unmarkedUtf16(body: Buffer): Encoding | undefined {
  const sample = body.subarray(0, SAMPLE_BYTES);
  if (sample.length < 4 || !sample.includes(0)) return undefined;
  const nulShare = (parity: number) =>
    sample.filter((byte, at) => byte === 0 && at % 2 === parity).length / (sample.length / 2);
  const [even, odd] = [nulShare(0), nulShare(1)];
  if (odd > 0.6 && even < 0.1) return "utf-16le";
  return even > 0.6 && odd < 0.1 ? "utf-16be" : undefined;
}

function decode(body: Buffer, encoding: Encoding): string {
  if (encoding === "utf-16be") return Buffer.from(body).swap16().toString("utf16le");
  if (encoding === "latin1") {
    return body
      .toString("latin1")
      .replace(/[\x80-\x9f]/g, (byte) => WINDOWS_SIGNS.charAt(byte.charCodeAt(0) - 0x80));
  }
  if (encoding === "utf-16le" || body.length <= MIB) return body.toString(encoding);
  // Node keeps a large string out of V8's heap, where it could end the process, unless it is read as UTF-8.
  return isAscii(body) ? body.toString("latin1") : transcode(body, "utf8", "utf16le").toString("utf16le");
}

// Any bytes at all are valid Latin-1, so a binary with no NUL has to be told by its control codes.
function isMostlyControls(text: string): boolean {
  const sample = text.slice(0, SAMPLE_BYTES);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: control codes are what it counts
  const controls = sample.match(/[\x01-\x08\x0e-\x1a\x1c-\x1f]/g)?.length ?? 0;
  return controls > sample.length / 50;
}
