import { z } from "zod";

/** A task's result as text. */
export interface Document {
  /** Joined by blank lines. A page ends between two blocks where it can. */
  blocks: readonly string[];
  /** Goes at the top of each page. */
  heading?(page: number, pages: number): string;
  /** One line, at the end of each page. */
  footer?: string;
  /** A block up to this long is never split, even if its page then runs over. */
  keepWhole?: number;
  /** The task ran, but did not deliver. */
  failed?: boolean;
  /** How a command ends, where `failed` does not say it. */
  exit?: "done" | "failed" | "held";
  /** Down a pipe the text must arrive byte for byte, with no line break added. */
  verbatim?: boolean;
  /** What a command prints in place of the text. */
  bytes?: Uint8Array;
  /** What a command prints in place of the blocks, if `streamed` is on the screen already. */
  afterStream?: { streamed: string; text: string };
  /** A terminal shows it in colour. */
  isDiff?: boolean;
}

/** A reply cut into pages, as the ledger stores it. */
export const pagedSchema = z.object({ pages: z.array(z.string()).min(1), isError: z.boolean() });
export type Paged = z.infer<typeof pagedSchema>;

/**
 * Codex cuts the middle out of a result past about 12,000 characters. Pages are measured in UTF-8 bytes, since
 * clients budget in tokens, and a Chinese character costs several times as many as an English one.
 */
export const DEFAULT_PAGE_BYTES = 10_000;
/** Room on each page for the line about the next one. */
const MARGIN_BYTES = 200;
const BREAK = "\n\n";

/** The key to a run's pages. It is as random as the run's id, and has the form that gemini-mcp-tool's had. */
function pageKey(run: string): string {
  return run.slice(0, 8);
}

export function paginate(document: Document, run: string, pageBytes: number): string[] {
  const { heading, footer = "", keepWhole = 0 } = document;
  const frame = Buffer.byteLength((heading?.(1, 1) ?? "") + footer);
  const bodies = fill(document.blocks, pageBytes - MARGIN_BYTES - Math.min(frame, pageBytes / 2), keepWhole);
  return bodies.map((body, index) => {
    const turn = bodies.length > 1 ? pageLine(index + 1, bodies.length, pageKey(run)) : undefined;
    const end = [turn, footer].filter(Boolean).join("\n");
    return [heading?.(index + 1, bodies.length), body, end].filter(Boolean).join(BREAK);
  });
}

function pageLine(page: number, pages: number, key: string): string {
  const next = page < pages ? `Next: fetch-chunk cacheKey="${key}" chunkIndex=${page + 1}` : "That is all.";
  return `[Chunk ${page} of ${pages}. ${next}]`;
}

function fill(blocks: readonly string[], room: number, keepWhole: number): string[] {
  const pages: string[] = [];
  let page = "";
  let bytes = 0;
  for (const block of blocks.filter((text) => text !== "")) {
    const more = page === "" ? block : BREAK + block;
    bytes += Buffer.byteLength(more);
    if (bytes <= room) {
      page += more;
      continue;
    }
    const pieces = block.length <= keepWhole ? [page, block].filter(Boolean) : cut(page + more, room);
    page = pieces.pop() ?? "";
    bytes = Buffer.byteLength(page);
    for (const piece of pieces) pages.push(piece);
  }
  return [...pages, page];
}

/** Pieces that join back into the text, each ending at a line's end if one is near. */
function cut(text: string, room: number): string[] {
  const pieces: string[] = [];
  const [encoder, page] = [new TextEncoder(), new Uint8Array(room)];
  for (let start = 0; start < text.length; ) {
    // It reads as many whole characters as fit.
    const { read } = encoder.encodeInto(text.slice(start, start + room), page);
    let piece = text.slice(start, start + read);
    const lineEnd = piece.lastIndexOf("\n") + 1;
    if (start + read < text.length && lineEnd > read * 0.8) piece = piece.slice(0, lineEnd);
    pieces.push(piece);
    start += piece.length;
  }
  return pieces;
}
