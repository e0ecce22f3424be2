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
}

/** A reply cut into pages, as the ledger stores it. */
export const pagedSchema = z.object({ pages: z.array(z.string()).min(1), isError: z.boolean() });
export type Paged = z.infer<typeof pagedSchema>;

/** Codex cuts the middle out of a result past about 12,000 characters. */
export const DEFAULT_PAGE_CHARS = 10_000;
/** Room on each page for its heading and the line about the next one. */
const MARGIN_CHARS = 200;

/** The key to a run's pages. It is as random as the run's id, and has the form that gemini-mcp-tool's had. */
function pageKey(run: string): string {
  return run.slice(0, 8);
}

export function paginate(document: Document, run: string, pageChars: number): string[] {
  const { heading, footer, keepWhole = 0 } = document;
  const room = pageChars - MARGIN_CHARS - (footer?.length ?? 0);
  const bodies = fill(document.blocks, room, keepWhole);
  return bodies.map((body, index) => {
    const turn = bodies.length > 1 ? pageLine(index + 1, bodies.length, pageKey(run)) : undefined;
    const end = [turn, footer].filter(Boolean).join("\n");
    return [heading?.(index + 1, bodies.length), body, end].filter(Boolean).join("\n\n");
  });
}

function pageLine(page: number, pages: number, key: string): string {
  const next = page < pages ? `Next: fetch-chunk cacheKey="${key}" chunkIndex=${page + 1}` : "That is all.";
  return `[Chunk ${page} of ${pages}. ${next}]`;
}

function fill(blocks: readonly string[], room: number, keepWhole: number): string[] {
  const pages: string[] = [];
  let page = "";
  for (const block of blocks.filter((text) => text !== "")) {
    const joined = page === "" ? block : `${page}\n\n${block}`;
    if (joined.length <= room) page = joined;
    else if (block.length <= keepWhole) {
      if (page !== "") pages.push(page);
      page = block;
    } else {
      const pieces = cut(joined, room);
      page = pieces.pop() ?? "";
      for (const piece of pieces) pages.push(piece);
    }
  }
  return [...pages, page];
}

/** Pieces that join back into the text, each ending at a line's end if one is near. */
function cut(text: string, room: number): string[] {
  const pieces: string[] = [];
  for (let start = 0; start < text.length; ) {
    let piece = text.slice(start, start + room);
    if (start + room < text.length) {
      const lineEnd = piece.lastIndexOf("\n") + 1;
      piece = lineEnd > room * 0.8 ? piece.slice(0, lineEnd) : piece.replace(/[\ud800-\udbff]$/, "");
    }
    pieces.push(piece);
    start += piece.length;
  }
  return pieces;
}
