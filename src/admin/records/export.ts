import { GravlockError } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import { count } from "../../core/wording.ts";
import { jsonOrText } from "../../formats/json.ts";
import type { Ledger } from "../../ledger/ledger.ts";

const MAX_LINE_CHARS = 16_000_000;
/** Enough of a file's start to hold its BOM. */
const SAMPLE_BYTES = 4;

/** The chain as JSON Lines, or as one JSON array that keeps an entry to a line. */
export async function* exportLines(ledger: Ledger, { asArray = false } = {}): AsyncGenerator<string> {
  if (asArray) yield "[\n";
  for await (const entry of ledger.events.export())
    yield `${asciiJson(entry)}${asArray && !("head" in entry) ? "," : ""}\n`;
  if (asArray) yield "]\n";
}

/** The entries of an export in either form, however it was saved. A line that is not JSON is given as text. */
export async function* readExport(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<unknown> {
  for await (const line of linesOf(decoded(bytes))) {
    const text = line.trim();
    if (!["", "[", "]"].includes(text)) yield jsonOrText(text.endsWith(",") ? text.slice(0, -1) : text);
  }
}

// Windows PowerShell recodes what it redirects, and one changed letter would break an event's hash.
function asciiJson(value: unknown): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escaped);
}

async function* decoded(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  let start = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of chunks) {
    if (decoder) yield decoder.decode(chunk, { stream: true });
    else {
      start = Buffer.concat([start, chunk]);
      if (start.length < SAMPLE_BYTES) continue;
      decoder = decoderFor(start);
      yield decoder.decode(start, { stream: true });
    }
  }
  yield decoder ? decoder.decode() : decoderFor(start).decode(start);
}

function decoderFor(start: Buffer): InstanceType<typeof TextDecoder> {
  return new TextDecoder(decodeText(start.subarray(0, SAMPLE_BYTES))?.encoding);
}

async function* linesOf(texts: AsyncIterable<string>): AsyncGenerator<string> {
  let line = "";
  for await (const text of texts) {
    const [first = "", ...rest] = text.split(/[\r\n]/);
    line += first;
    if (line.length > MAX_LINE_CHARS) {
      const reason = `A line is longer than ${count(MAX_LINE_CHARS, "character")}, as no line of an export is.`;
      throw new GravlockError("too_large", reason, "Give a file that `gravlock ledger export` wrote.");
    }
    for (const next of rest) {
      yield line;
      line = next;
    }
  }
  yield line;
}
