import type { GravlockError } from "../core/errors.ts";
import type { Ending } from "../runs/run.ts";
import type { Formatted } from "./ci/index.ts";
import { type Document, type Paged, paginate } from "./pages.ts";

// The forms here are gemini-mcp-tool's, which prompts and scripts have come to rely on.

export const PARTIAL_LABEL = "Partial answer, cut short by the error:";
const NOTICE_MARK = "⚠️";
export const BEFORE_JSON = "These lines are no part of the JSON, which follows them.";
const JSON_IN_PAGES = "This JSON is cut up. To parse it, join each chunk's part of it, adding nothing.";
const PIECE_CHARS = 65_536;

/** A run's reply in pages, for `job` and `fetch-chunk`. If they are several, the ledger also keeps it whole for a person. */
export function replyTo<T>(
  tool: string,
  ending: Ending<T>,
  present: (result: T) => Document,
  pageBytes: number,
  formatted?: Formatted,
): { paged: Paged; stored: string } {
  const usual = ending.error
    ? presentFailure(tool, ending.error, ending)
    : noticed(present(ending.result), noticeLines(ending.notices));
  const document = formatted ? { ...documentOf(formatted, ending.notices), failed: usual.failed } : usual;
  const paged = { pages: paginate(document, ending.run, pageBytes), isError: document.failed ?? false };
  const stored =
    paged.pages.length > 1 ? withWhole(paged, document, ending.run).toString() : JSON.stringify(paged);
  return { paged, stored };
}

export function presentFailure(
  tool: string,
  error: GravlockError,
  { notices = [], session }: { notices?: readonly string[]; session?: string },
): Document {
  const partial = error.partialText?.trim();
  return {
    blocks: [errorText(tool, error), noticeLines(notices), partial ? `${PARTIAL_LABEL}\n${partial}` : ""],
    footer: session && `session: ${session}`,
    failed: true,
  };
}

export function errorText(tool: string, error: GravlockError): string {
  return `Error executing ${tool}: ${error.message}\ncode: ${error.code}`;
}

export function noticeLines(notices: readonly string[]): string {
  return notices.map((notice) => `${NOTICE_MARK} ${notice.replace(/\s*\n\s*/g, " ")}`).join("\n");
}

/** Adds notices to a finished text. They go first, unless it is an error. */
export function withNotices(text: string, notices: readonly string[], isError = false): string {
  const lines = noticeLines(notices);
  if (lines === "") return text;
  if (isError) return `${text}\n\n${lines}`;
  return `${lines}${text.startsWith(NOTICE_MARK) ? "\n" : "\n\n"}${text}`;
}

function documentOf({ text, hasNotices, isJson }: Formatted, notices: readonly string[]): Document {
  const untold = hasNotices ? [] : notices;
  if (!isJson) return { blocks: [noticeLines(untold), text] };
  const heading = (page: number, pages: number) => {
    const lines = page === 1 ? untold : [];
    if (pages > 1) return noticeLines([...lines, JSON_IN_PAGES]);
    return lines.length > 0 ? noticeLines([...lines, BEFORE_JSON]) : "";
  };
  return { blocks: [text], heading };
}

/** Notices come before everything, a heading included. */
function noticed(document: Document, notices: string): Document {
  const { heading, blocks } = document;
  if (!heading) return { ...document, blocks: [notices, ...blocks] };
  return {
    ...document,
    heading: (page, pages) => [page === 1 && notices, heading(page, pages)].filter(Boolean).join("\n\n"),
  };
}

/** The JSON of `{ pages, isError, whole }`, made a piece at a time. At one go, a 10 MB diff takes 100 MB of heap. */
function withWhole({ pages, isError }: Paged, document: Document, run: string): Buffer {
  const json = pages.map((page, at) => Buffer.from((at === 0 ? '{"pages":[' : ",") + JSON.stringify(page)));
  json.push(Buffer.from(`],"isError":${isError},"whole":"`));
  const [whole = ""] = paginate(document, run, Number.POSITIVE_INFINITY);
  for (let at = 0; at < whole.length; at += PIECE_CHARS) {
    json.push(Buffer.from(JSON.stringify(whole.slice(at, at + PIECE_CHARS)).slice(1, -1)));
  }
  return Buffer.concat([...json, Buffer.from('"}')]);
}
