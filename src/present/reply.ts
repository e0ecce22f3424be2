import type { GravlockError } from "../core/errors.ts";
import type { Ending } from "../runs/run.ts";
import { type Document, type Paged, paginate } from "./pages.ts";

// The forms here are gemini-mcp-tool's, which prompts and scripts have come to rely on.

export const PARTIAL_LABEL = "Partial answer, cut short by the error:";
const NOTICE_MARK = "⚠️";

/** A run's reply as the ledger keeps it: in pages for `job` and `fetch-chunk`, and if they are several, whole for a person. */
export function replyTo<T>(
  tool: string,
  ending: Ending<T>,
  present: (result: T) => Document,
  pageBytes: number,
): Paged & { whole: string | undefined } {
  const document = ending.error
    ? presentFailure(tool, ending.error, ending)
    : noticed(present(ending.result), noticeLines(ending.notices));
  const pages = paginate(document, ending.run, pageBytes);
  const [whole] = pages.length > 1 ? paginate(document, ending.run, Number.POSITIVE_INFINITY) : [];
  return { pages, isError: document.failed ?? false, whole };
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

/** Notices come before everything, a heading included. */
function noticed(document: Document, notices: string): Document {
  const { heading, blocks } = document;
  if (!heading) return { ...document, blocks: [notices, ...blocks] };
  return {
    ...document,
    heading: (page, pages) => [page === 1 && notices, heading(page, pages)].filter(Boolean).join("\n\n"),
  };
}
