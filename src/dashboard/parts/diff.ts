import type { FileReport } from "../../changes/file-report.ts";
import { count, grouped } from "../../core/wording.ts";
import { type Html, hasUnseen, html, marked } from "../html.ts";
import { notice } from "./basics.ts";
import { type DiffRow, rowsOf } from "./diff-rows.ts";
import { type Paging, paged } from "./pager.ts";

const ROWS_PER_PAGE = 1000;
const MAX_SHORT_ROWS = 100;
const MAX_LISTED_FILES = 200;
const SIGNS: Partial<Record<DiffRow["kind"], string>> = { added: "+", removed: "−" };

/** A whole diff, a page at a time. */
export function pagedDiff(diff: string, paging: Paging): Html {
  const rows = rowsOf(diff);
  const { shown, pager } = paged(rows, ROWS_PER_PAGE, "Rows", paging);
  const first = shown[0] ? rows.indexOf(shown[0]) : 0;
  // A page that starts within a file says which.
  const file = rows.findLast(({ kind }, at) => kind === "file" && at <= first);
  return html`${pager}${tableOf(file && file !== shown[0] ? [file, ...shown] : shown)}${pager}`;
}

export function shortDiff(diff: string): Html {
  const rows = rowsOf(diff);
  const more = rows.length - MAX_SHORT_ROWS;
  return html`${tableOf(rows.slice(0, MAX_SHORT_ROWS))}${more > 0 && notice(`This diff has ${count(more, "more row")}.`)}`;
}

/** What a reviewer could miss in a diff. */
export function diffWarnings(diff: string): Html {
  const rows = rowsOf(diff);
  const odd = rows.filter(({ text }) => hasUnseen(text)).length;
  const pages = Math.ceil(rows.length / ROWS_PER_PAGE);
  return html`${
    odd > 0 &&
    notice(
      html`Invisible or direction-changing characters are in ${count(odd, "row")} of this diff. Each is shown like ${marked("\u202e")}.`,
    )
  }${pages > 1 && notice(`This diff runs to ${count(pages, "page")}. A decision covers all of them.`)}`;
}

export function fileList(files: readonly FileReport[]): Html {
  const more = files.length - MAX_LISTED_FILES;
  const items = files.slice(0, MAX_LISTED_FILES).map(
    ({ path, before, after, added, removed }) => html`<li>
      <code>${marked(path)}</code><span class="quiet">${before === null && "new"}${after === null && "deleted"}</span>
      <span class="plus">+${grouped(added)}</span><span class="minus">−${grouped(removed)}</span>
    </li>`,
  );
  return html`<ul class="files">${items}${more > 0 && html`<li>and ${count(more, "more file")}</li>`}</ul>`;
}

function tableOf(rows: readonly DiffRow[]): Html {
  return html`<div class="diff"><table aria-label="Diff"><colgroup><col><col><col><col></colgroup>${rows.map(rowOf)}</table></div>`;
}

function rowOf({ kind, text, before, after, endsInCr }: DiffRow): Html {
  if (kind === "file") return html`<tr class="file"><th colspan="4">${marked(text)}</th></tr>`;
  if (kind === "hunk" || kind === "note")
    return html`<tr class="${kind}"><td colspan="4">${marked(text)}</td></tr>`;
  const ending = endsInCr && html`<span class="cr">CR</span>`;
  return html`<tr class="line ${kind}"><td>${before}</td><td>${after}</td><td>${SIGNS[kind]}</td><td>${marked(text)}${ending}</td></tr>`;
}
