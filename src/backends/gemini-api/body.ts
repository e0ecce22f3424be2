import type { IncomingMessage } from "node:http";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { GravlockError, messageOf } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { size } from "../../core/wording.ts";
import { sseSplitter } from "../../formats/interaction-events.ts";
import { jsonOrText } from "../../formats/json.ts";
import { NOT_REPEATED } from "./failures.ts";

const MAX_REPLY_BYTES = 128 * MIB;

/** A gateway may compress a reply unasked. */
const DECOMPRESSORS = new Map<string | undefined, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

export async function readText(response: IncomingMessage): Promise<string> {
  let text = "";
  for await (const piece of piecesOf(response)) text += piece;
  return text;
}

export async function readJson(response: IncomingMessage): Promise<unknown> {
  return jsonOrText(await readText(response));
}

/** The parsed JSON of each server-sent event. Leaving the loop early closes the connection. */
export async function* readEvents(response: IncomingMessage): AsyncGenerator<unknown> {
  const split = sseSplitter();
  for await (const piece of piecesOf(response)) yield* split(piece);
}

export function isStream(response: IncomingMessage): boolean {
  return response.headers["content-type"]?.includes("text/event-stream") ?? false;
}

async function* piecesOf(response: IncomingMessage): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let bytes = 0;
  try {
    for await (const chunk of decompressed(response)) {
      bytes += chunk.byteLength;
      if (bytes > MAX_REPLY_BYTES) break;
      yield decoder.decode(chunk, { stream: true });
    }
  } catch (error) {
    if (error instanceof GravlockError) throw error;
    const reason = `The connection to the Gemini API broke before the reply ended (${messageOf(error)}).`;
    throw new GravlockError("network", reason, NOT_REPEATED);
  }
  if (bytes > MAX_REPLY_BYTES) {
    const reason = `The Gemini API sent more than ${size(MAX_REPLY_BYTES)} in one reply.`;
    throw new GravlockError("bad_reply", reason, "Ask for less at a time.");
  }
}

function decompressed(response: IncomingMessage): Readable {
  const decompressor = DECOMPRESSORS.get(response.headers["content-encoding"]?.toLowerCase());
  // An error in either stream reaches whoever reads the last.
  return decompressor ? pipeline(response, decompressor(), () => {}) : response;
}
