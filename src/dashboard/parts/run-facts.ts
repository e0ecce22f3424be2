import { QUESTIONS } from "../../ledger/figures.ts";
import type { RunSummary } from "../../runs/stored.ts";
import { type Html, html } from "../html.ts";
import { linkTo } from "../page.ts";
import { badge } from "./badge.ts";

export function runLink(run: string): Html {
  return html`<a class="id" href="${linkTo("run", { id: run })}">${run}</a>`;
}

/** Our word on a run. */
export function verdictBadge({ kind, delivery, status, evidenceComplete }: RunSummary): Html {
  if (delivery || status !== "done") return badge(delivery ?? status);
  if (QUESTIONS.includes(kind)) return badge("answered");
  return badge(evidenceComplete === undefined ? status : "shadow");
}
