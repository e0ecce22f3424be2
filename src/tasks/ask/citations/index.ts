import type { Reply } from "../../../backends/backend.ts";
import type { LineRange } from "../../../context/lines.ts";
import { count, grouped, listed } from "../../../core/wording.ts";
import { type FoundCitation, findCitations, MAX_CITATIONS, MAX_SCANNED_CHARS } from "./find.ts";
import { ShownPaths } from "./paths.ts";
import { isQuotedFrom, linesAround } from "./quotes.ts";
import type { Shown } from "./shown.ts";

export interface Citation {
  /** From the workspace's root, or as the model wrote it if that is no one file. */
  path: string;
  startLine: number;
  endLine: number;
  status: "found" | keyof typeof FAULTS;
}

export interface CheckedText {
  /** With a mark after each false citation. */
  text: string;
  /** The model's own text, where that differs. */
  unmarked?: string;
  citations: Citation[];
}

/** None of them says whether the file is on disk, which would tell a hidden one from a missing one. */
const FAULTS = {
  no_such_file: "file not sent or read",
  no_such_line: "line not sent or read",
  quote_not_found: "quote not found there",
};

const MAX_QUOTATIONS = 200;

/** Holds an answer's citations to what its model was shown. Where that cannot be known, nothing is called false. */
export async function checkCitations(
  { text, data, web }: Pick<Reply, "text" | "web"> & { data?: unknown },
  shown: Shown,
): Promise<CheckedText & { notices: string[] }> {
  const paths = new ShownPaths(shown.paths(), shown.workspace);
  const { found, isCut } = findCitations(data === undefined ? text : stringsIn(data), paths, shown.prompt);
  const checker = new CitationChecker(shown);
  const citations = new Map<string, Citation>();
  const marks = new Map<number, Set<string>>();
  for (const one of found) {
    const citation = await checker.check(one);
    if (!citation) continue;
    citations.set(JSON.stringify(citation), citation);
    if (citation.status === "found") continue;
    const mark = one.isBesideMark ? FAULTS[citation.status] : describeFalse(citation);
    marks.set(
      one.markAt,
      (marks.get(one.markAt) ?? new Set()).add(`${one.isInBlock ? "\n" : " "}[⚠ ${mark}]`),
    );
  }

  const all = [...citations.values()];
  const wrong = all.filter(({ status }) => status !== "found").map(describeFalse);
  const inCells = all
    .filter(({ path, status }) => status === "found" && shown.isCells(path))
    .map(describeFalse);
  const notices = [
    wrong.length > 0 &&
      `${grouped(wrong.length)} of ${count(all.length, "citation")} did not hold: ${listed(wrong)}.`,
    inCells.length > 0 &&
      `These count lines of a notebook's cells, as --dry-run shows them, and not of its file: ${listed(inCells)}.`,
    ...Array.from(checker.unchecked, ([why, places]) => `${why}: ${listed([...places])}.`),
    isCut &&
      `Only the first ${grouped(MAX_CITATIONS)} citations in the first ${grouped(MAX_SCANNED_CHARS)} characters were checked.`,
  ].filter((notice) => notice !== false);
  // A program reads JSON, and the provider's terms want a grounded answer shown as it is.
  const isMarked = marks.size > 0 && data === undefined && !web;
  return { text, ...(isMarked && { text: withMarks(text, marks), unmarked: text }), citations: all, notices };
}

export function describeFalse({ path, startLine, endLine, status }: Citation): string {
  const place = placeOf(path, { start: startLine, end: endLine });
  return status === "found" ? place : `${place} (${FAULTS[status]})`;
}

class CitationChecker {
  /** The places that could not be checked, under the reason. */
  readonly unchecked = new Map<string, Set<string>>();
  readonly #shown: Shown;
  #quotations = 0;

  constructor(shown: Shown) {
    this.#shown = shown;
  }

  /** Gives nothing for one that only repeats the user's own text, or that cannot be judged. */
  async check(found: FoundCitation): Promise<Citation | undefined> {
    const { written, files, lines } = found;
    const shown = this.#shown;
    const cited = (path: string, status: Citation["status"]) => ({
      path,
      startLine: lines.start,
      endLine: lines.end,
      status,
    });
    const having = files.filter((path) => shown.has(path, lines));
    for (const path of having) if (await this.#mayQuote(path, found)) return cited(path, "found");
    const [name = written, other] = having.length > 0 ? having : files;
    const path = other === undefined ? name : written;
    if (having.length > 0) return cited(path, "quote_not_found");

    if (shown.mentions(written, lines)) return undefined;
    if (shown.gap === undefined || (files.length > 0 && files.every((file) => shown.isWhole(file))))
      return cited(path, files.length > 0 ? "no_such_line" : "no_such_file");
    this.#leave(`Citations not checked, since ${shown.gap}`, placeOf(path, lines));
    return undefined;
  }

  async #mayQuote(path: string, { quotation, lines }: FoundCitation): Promise<boolean> {
    if (!quotation) return true;
    const isPastLimit = ++this.#quotations > MAX_QUOTATIONS;
    const text = isPastLimit ? undefined : await this.#shown.textOf(path, linesAround(lines, quotation));
    if (text !== undefined) return isQuotedFrom(text, quotation);
    const why = isPastLimit
      ? `past the first ${MAX_QUOTATIONS}`
      : "since the text that was shown is not at hand";
    this.#leave(`Quotations not checked, ${why}`, placeOf(path, lines));
    return true;
  }

  #leave(why: string, place: string): void {
    this.unchecked.set(why, (this.unchecked.get(why) ?? new Set()).add(place));
  }
}

function placeOf(path: string, { start, end }: LineRange): string {
  return `${path}:${start}${end === start ? "" : `-${end}`}`;
}

function stringsIn(data: unknown): string {
  if (typeof data === "string") return data;
  return typeof data === "object" && data !== null ? Object.values(data).map(stringsIn).join("\n\n") : "";
}

function withMarks(text: string, marks: ReadonlyMap<number, ReadonlySet<string>>): string {
  const sorted = [...marks].sort(([a], [b]) => a - b);
  const pieces = sorted.map(([at, here], n) => text.slice(sorted[n - 1]?.[0] ?? 0, at) + [...here].join(""));
  return pieces.join("") + text.slice(sorted.at(-1)?.[0]);
}
