import type { FileReport } from "../../changes/file-report.ts";
import { count, grouped } from "../../core/wording.ts";
import { type Html, hasUnseen, html, marked } from "../html.ts";
import { notice, type Paging, paged } from "./basics.ts";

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

/** One row on the screen. A line that is too long for one goes on in further rows, so none of it is lost. */
interface DiffRow {
  kind: "file" | "note" | "hunk" | "same" | "added" | "removed";
  text: string;
  /** Line numbers. */
  before?: number;
  after?: number;
  endsInCr?: boolean;
}

const MAX_ROW_CHARS = 500;
const PIECES = new RegExp(`.{1,${MAX_ROW_CHARS}}`, "gsu");
const KINDS: Readonly<Record<string, DiffRow["kind"]>> = { " ": "same", "+": "added", "-": "removed" };

/** Reads the unified diffs that gravlock writes. */
export function rowsOf(diff: string): DiffRow[] {
  const rows: DiffRow[] = [];
  let next: { before: number; after: number } | undefined;
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const kind = KINDS[line.charAt(0)];
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (hunk) {
      next = { before: Number(hunk[1]), after: Number(hunk[2]) };
      rows.push({ kind: "hunk", text: line });
    } else if (line.startsWith("diff --git ")) {
      next = undefined;
      rows.push({ kind: "file", text: nameIn(line) });
    } else if (next && kind) {
      const before = kind === "added" ? undefined : next.before++;
      const after = kind === "removed" ? undefined : next.after++;
      for (const row of wrapped(line.slice(1), { kind, before, after })) rows.push(row);
    } else if (!/^(---|\+\+\+) /.test(line)) rows.push({ kind: "note", text: line });
  }
  return rows;
}

// The line names the same file twice, and the name may hold spaces.
function nameIn(line: string): string {
  const names = line.slice("diff --git ".length);
  return names.slice(Math.ceil(names.length / 2)).replace(/^("?)b\//, "$1");
}

function wrapped(line: string, { kind, ...numbers }: Omit<DiffRow, "text">): DiffRow[] {
  const pieces = line.replace(/\r$/, "").match(PIECES) ?? [""];
  return pieces.map((text, at) => ({
    kind,
    text,
    ...(at === 0 && numbers),
    endsInCr: at === pieces.length - 1 && line.endsWith("\r"),
  }));
}
