import { grouped } from "../../core/wording.ts";
import { html, type Markup } from "../html.ts";

export interface Paging {
  /** From 1. One past the end means the last. */
  page: number;
  linkTo(page: number): string;
}

/** One page of a list and, if there are others, the links to them. `what` is a plural such as "Calls". */
export function paged<T>(
  all: readonly T[],
  perPage: number,
  what: string,
  paging: Paging,
): { shown: T[]; pager: Markup } {
  const last = Math.max(1, Math.ceil(all.length / perPage));
  const page = Math.min(paging.page, last);
  const from = (page - 1) * perPage;
  const shown = all.slice(from, from + perPage);
  const link = (name: string, to: number) => html`<a class="button" href="${paging.linkTo(to)}">${name}</a>`;
  const pager =
    last > 1 &&
    html`<nav class="pager" aria-label="Pages of ${what.toLowerCase()}">
      <span>${what} ${grouped(from + 1)} to ${grouped(from + shown.length)} of ${grouped(all.length)}</span>
      ${page > 1 && [link("First", 1), link("Previous", page - 1)]}
      ${page < last && [link("Next", page + 1), link("Last", last)]}
    </nav>`;
  return { shown, pager };
}
