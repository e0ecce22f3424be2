import type { GravlockError } from "../core/errors.ts";
import type { Ending } from "../tasks/run.ts";
import { type Document, type Paged, paginate } from "./pages.ts";

// The forms here are gemini-mcp-tool's, which prompts and scripts have come to rely on.

/** The whole reply of the tool that ran a task. */
export function replyTo<T>(
  tool: string,
  ending: Ending<T>,
  present: (result: T) => Document,
  pageChars: number,
): Paged {
  if (ending.error) {
    const document = failure(tool, ending.error, ending.notices, ending.session);
    return { pages: paginate(document, ending.run, pageChars), isError: true };
  }
  const document = present(ending.result);
  const notices = noticeLines(ending.notices);
  const { heading } = document;
  // Notices come before everything, a heading included.
  const noticed = heading
    ? {
        ...document,
        heading: (page: number, pages: number) =>
          [page === 1 && notices, heading(page, pages)].filter(Boolean).join("\n\n"),
      }
    : { ...document, blocks: [notices, ...document.blocks] };
  const room = Math.max(pageChars - (heading ? notices.length : 0), pageChars / 2);
  return { pages: paginate(noticed, ending.run, room), isError: document.failed ?? false };
}

/** The reply as the ledger keeps it: in pages for `job` and `fetch-chunk`, and whole for a person. */
export function replyForRecord<T>(
  tool: string,
  ending: Ending<T>,
  present: (result: T) => Document,
  pageChars: number,
): string {
  const paged = replyTo(tool, ending, present, pageChars);
  const whole =
    paged.pages.length > 1 ? replyTo(tool, ending, present, Number.POSITIVE_INFINITY).pages[0] : undefined;
  return JSON.stringify({ ...paged, whole });
}

export function errorText(tool: string, error: GravlockError): string {
  return `Error executing ${tool}: ${error.message}\ncode: ${error.code}`;
}

export function noticeLines(notices: readonly string[]): string {
  return notices.map((notice) => `⚠️ ${notice.replace(/\s*\n\s*/g, " ")}`).join("\n");
}

export const PARTIAL_LABEL = "Partial answer, cut short by the error:";

function failure(tool: string, error: GravlockError, notices: readonly string[], session?: string): Document {
  const partial = error.partialText?.trim();
  return {
    blocks: [errorText(tool, error), noticeLines(notices), partial ? `${PARTIAL_LABEL}\n${partial}` : ""],
    footer: session && `session: ${session}`,
  };
}
