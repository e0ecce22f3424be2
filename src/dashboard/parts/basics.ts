import { count } from "../../core/wording.ts";
import { localTime } from "../../present/columns.ts";
import { type Html, html, type Markup, marked } from "../html.ts";
import { MAX_REASON_CHARS } from "../page.ts";

const MAX_BLOCK_CHARS = 20_000;

export function heading(title: Markup, note?: Markup, aside?: Markup): Html {
  return html`<div class="heading"><div><h1>${title}</h1>${note && html`<p>${note}</p>`}</div>${aside}</div>`;
}

export function section(title: string, content: Markup): Html {
  return html`<section><h2>${title}</h2>${content}</section>`;
}

/** Names and values, less those that have no value. */
export function facts(pairs: Readonly<Record<string, Markup>>): Html {
  const rows = Object.entries(pairs).map(([name, value]) =>
    value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null,
  );
  return html`<dl class="facts">${rows}</dl>`;
}

/** On a narrow screen each row becomes a block, whose cells name their columns. */
export function table(label: string, columns: readonly string[], rows: readonly (readonly Markup[])[]): Html {
  const cells = (row: readonly Markup[]) =>
    row.map((cell, at) => html`<td data-name="${columns[at]}"><div>${cell}</div></td>`);
  return html`<div class="card flush"><table class="list" aria-label="${label}">
    <thead><tr>${columns.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
  </table></div>`;
}

/** Text with its layout kept. A long middle is left out, and says so. */
export function block(text: string): Html {
  const whole = text.replaceAll("\r\n", "\n").trimEnd();
  const extra = whole.length - MAX_BLOCK_CHARS;
  if (extra <= 0) return html`<pre>${marked(whole)}</pre>`;
  const half = MAX_BLOCK_CHARS / 2;
  const gap = html`<span class="gap">${count(extra, "character")} left out</span>`;
  return html`<pre>${marked(whole.slice(0, half))}${gap}${marked(whole.slice(-half))}</pre>`;
}

export function code(text: string | null | undefined): Markup {
  return text && html`<code>${text}</code>`;
}

export function time(when: string | number): Html {
  const iso = new Date(when).toISOString();
  return html`<time datetime="${iso}">${localTime(iso)}</time>`;
}

export function notice(content: Markup): Html {
  return html`<p class="notice"><strong>Note</strong> ${content}</p>`;
}

export function empty(title: string, advice: Markup): Html {
  return html`<div class="card empty"><h2>${title}</h2><p>${advice}</p></div>`;
}

export function reasonInput(label: string, { required }: { required: boolean }): Html {
  return html`<label class="grow">${label}<input name="reason" maxlength="${MAX_REASON_CHARS}" autocomplete="off" ${required && "required"}></label>`;
}
