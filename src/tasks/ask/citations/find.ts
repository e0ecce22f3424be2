import type { LineRange } from "../../../context/lines.ts";
import { linesOf } from "../../../core/lines.ts";
import type { ShownPaths, WrittenPath } from "./paths.ts";
import { blockQuotation, inlineQuotation, type Quotation } from "./quotes.ts";

export interface FoundCitation extends WrittenPath {
  lines: LineRange;
  quotation?: Quotation;
  /** Where in the text a mark breaks no code and no link. */
  markAt: number;
  /** Whether a mark there can mean only this citation. */
  isBesideMark: boolean;
  isInBlock: boolean;
}

/** A path and its lines, within one line of text. */
interface PathWithLines extends WrittenPath {
  ranges: LineRange[];
  from: number;
  to: number;
}

interface TextLine {
  text: string;
  offset: number;
}

interface FencedBlock {
  /** What follows the opening fence. */
  info: string;
  body: string[];
  /** Of its closing fence, or else of the text. */
  end: number;
}

export const MAX_CITATIONS = 2000;
export const MAX_SCANNED_CHARS = 1_000_000;
/** How far a path, a code span or a sentence is followed from a line number. It keeps the time linear. */
const REACH = 400;

// Every repetition here is bounded, or ends the match.
const URL = String.raw`(?<![a-z])(?!file:)[a-z]{2,12}://[^\s)\]>\x60]*`;
const RANGE = String.raw`L?\d{1,9}(?:[:C]\d{1,5})?(?:(?:[-–]|\.\.)L?\d{1,9}(?:[:C]\d{1,5})?)?(?![a-zA-Z\d%]|\.\d)`;
// After a space, a number may as well begin the next clause: "in a.ts:3, 200 rows are read".
const MORE = String.raw`,(?!0)${RANGE}|(?:,|,? and) ${RANGE}(?=[;:)\]\x60*]|[.,](?!\d)| and \d| \||\s?$)`;
const LINE_NUMBERS = new RegExp(`${URL}|(?::|#(?=L))(${RANGE}(?:${MORE}){0,50})`, "g");
const FENCE = /^[ \t>]{0,40}(?:[-*] |\d{1,3}\. )?(`{3,}(?!`)|~{3,}(?!~))([^`]*)$/;
const COMMENT_START = /^\s*(?:\/\/|#|--|\/\*|<!--|;)\s*(?:(?:file|from|in|source):? )?$/i;

/** The citations in a model's Markdown, in order. `prompt` tells whether the code in it is likely to be new. */
export function findCitations(text: string, paths: ShownPaths, prompt: string) {
  const found: FoundCitation[] = [];
  const recent = { heading: "", before: "", last: "" };
  let leadIn: { citation: FoundCitation; lead: string; rest: string } | undefined;
  for (const piece of piecesOf(text.slice(0, MAX_SCANNED_CHARS))) {
    if (found.length > MAX_CITATIONS) break;
    const setting = { prompt, above: [recent.heading, recent.before, recent.last].join("\n") };
    if ("body" in piece) {
      const { citations, code } = inBlock(piece, paths);
      const [first] = citations;
      if (first && code.isHeaded) first.quotation = blockQuotation(code.lines, piece.info, setting);
      else if (leadIn) leadIn.citation.quotation ??= blockQuotation(code.lines, piece.info, setting, leadIn);
      found.push(...citations);
      leadIn = undefined;
      continue;
    }
    const cited = inProse(piece, paths, setting);
    found.push(...cited.map(({ citation }) => citation));
    leadIn = new Set(cited.map(({ citation }) => citation.markAt)).size === 1 ? cited.at(-1) : undefined;
    if (!leadIn?.citation.isBesideMark) leadIn = undefined;
    [recent.before, recent.last] = [recent.last, piece.text.slice(-REACH)];
    if (/^#|^\*\*[^*]+\*\*:?$/.test(recent.last) && cited.length === 0) recent.heading = recent.last;
  }
  const isCut = found.length > MAX_CITATIONS || /[:L]\d/.test(text.slice(MAX_SCANNED_CHARS));
  return { found: found.slice(0, MAX_CITATIONS), isCut };
}

/** The fenced blocks, and the other lines that are not blank. */
function* piecesOf(markdown: string): Generator<TextLine | FencedBlock> {
  let open: (FencedBlock & { fence: string }) | undefined;
  let offset = 0;
  for (const line of linesOf(markdown)) {
    const text = line.trimEnd();
    const [, fence, info = ""] = FENCE.exec(text) ?? [];
    if (open && fence?.startsWith(open.fence) && info === "") {
      yield { ...open, end: offset + text.length };
      open = undefined;
    } else if (open) open.body.push(text);
    else if (fence) open = { fence, info, body: [], end: markdown.length };
    else if (text !== "") yield { text, offset };
    offset += line.length;
  }
  if (open) yield open;
}

function inProse({ text, offset }: TextLine, paths: ShownPaths, setting: { prompt: string; above: string }) {
  const spans = text.matchAll(/`[^`]+`/g);
  let span = spans.next().value;
  return placesIn(text, paths).flatMap(({ ranges, from, to, ...path }) => {
    while (span && span.index + span[0].length <= to) span = spans.next().value;
    const code = span && span.index < to ? { from: span.index, to: span.index + span[0].length } : undefined;
    // Amid other code, such as `rows[a.h:10]`, only a file that was shown makes it a citation.
    if (code && path.files.length === 0 && /[=([{"']/.test(text.slice(code.from, from).slice(-REACH)))
      return [];
    const closed = code?.to ?? to;
    const link = /^\]\([^\s)]*\)/.exec(text.slice(closed, closed + REACH))?.[0];
    const isTarget = /\]\(<?(?:file:)?$/.test(text.slice(Math.max(0, from - 8), from));
    const target = isTarget ? /^>?\)/.exec(text.slice(closed, closed + 2))?.[0] : undefined;
    const end = closed + (link ?? target ?? "").length;
    const start = Math.min(code?.from ?? from, from);
    const [lead, rest] = [text.slice(Math.max(0, start - REACH), start), text.slice(end, end + REACH)];
    const isAlone = ranges.length === 1 && closed - to <= 1;
    const quotation = isAlone ? inlineQuotation(lead, rest, setting) : undefined;
    const mark = { markAt: offset + end, isBesideMark: isAlone, isInBlock: false };
    return ranges.map((lines) => ({ citation: { ...path, lines, quotation, ...mark }, lead, rest }));
  });
}

/** A block holds code and output, so a file that was not shown counts only in a comment that heads it. */
function inBlock({ info, body, end }: FencedBlock, paths: ShownPaths) {
  const places: (PathWithLines & { at: number; isHead: boolean })[] = [];
  for (const [at, text] of [info, ...body].entries()) {
    for (const place of placesIn(text, paths)) {
      const startsComment = at === 1 && COMMENT_START.test(text.slice(0, Math.min(place.from, REACH)));
      const isHead = (at === 0 || startsComment) && text.length - place.to <= " -->".length;
      if (isHead || place.files.length > 0) places.push({ ...place, at, isHead });
    }
    if (places.length > MAX_CITATIONS) break;
  }
  const mark = { markAt: end, isBesideMark: false, isInBlock: true };
  const citations = places.flatMap(({ written, files, ranges }) =>
    ranges.map((lines): FoundCitation => ({ written, files, lines, ...mark })),
  );
  const isHeaded = places[0]?.isHead && places[0].ranges.length === 1;
  // What follows another citation is not from the same lines.
  const other = places[isHeaded ? 1 : 0];
  return { citations, code: { isHeaded, lines: body.slice(0, other && Math.max(0, other.at - 1)) } };
}

function placesIn(text: string, paths: ShownPaths): PathWithLines[] {
  const places: PathWithLines[] = [];
  let [scanned, cited] = [0, 0];
  for (const { 0: match, 1: numbers, index } of text.matchAll(LINE_NUMBERS)) {
    const before = text.slice(Math.max(scanned, index - REACH), index).replace(/(?:`|\*\*)$/, "");
    const nameEnd = Math.max(scanned, index - REACH) + before.length;
    scanned = index + match.length;
    const ranges = numbers?.split(/,? and |, ?/).map(rangeOf) ?? [];
    const path = ranges[0] && paths.endOf(before, ranges[0].start);
    if (!path) continue;
    places.push({ ...path, ranges, from: nameEnd - path.written.length, to: scanned });
    cited += ranges.length;
    if (cited > MAX_CITATIONS) break;
  }
  return places;
}

function rangeOf(text: string): LineRange {
  // In `12:5-9` the range is one of columns.
  const lines = text.replace(/:\d+-\d+$|[:C]\d+/g, "");
  const [start = 0, end = start] = Array.from(lines.matchAll(/\d+/g), ([digits]) => Number(digits));
  return { start, end: Math.max(start, end) };
}
