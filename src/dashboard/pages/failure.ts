import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { ErrorCode, GravlockError } from "../../core/errors.ts";
import { html, type Markup } from "../html.ts";
import type { View } from "../page.ts";
import { code } from "../parts/basics.ts";

interface Kind {
  status: ContentfulStatusCode;
  title: string;
}

const REFUSED: Kind = { status: 409, title: "That was refused" };
const BROKEN: Kind = { status: 500, title: "Something went wrong" };

const KINDS: Partial<Record<ErrorCode, Kind>> = {
  invalid_usage: { status: 400, title: "That request is not valid" },
  not_found: { status: 404, title: "Not found" },
  conflict: { status: 409, title: "Something changed meanwhile" },
  not_applicable: { status: 409, title: "That does not apply now" },
  too_large: { status: 413, title: "That is too large" },
  ledger_unavailable: { status: 503, title: "The ledger is not available" },
  io_error: BROKEN,
  internal: BROKEN,
};

export function statusOf(error: GravlockError): ContentfulStatusCode {
  return (KINDS[error.code] ?? REFUSED).status;
}

export function failureView(error: GravlockError): View {
  const { title } = KINDS[error.code] ?? REFUSED;
  const body = html`<div class="card dialog failure">
    <h1>${title}</h1>
    <p>${withCode(error.reason)}</p><p>${withCode(error.remedy)}</p>
    <p class="quiet">Error code: ${code(error.code)}</p>
  </div>`;
  return { title, body };
}

// Errors are worded for a terminal, with commands between backticks.
function withCode(sentence: string): Markup {
  return sentence.split(/`([^`]+)`/).map((piece, at) => (at % 2 === 1 ? code(piece) : piece));
}
