import type { Trend } from "../../admin/metrics/index.ts";
import { type Figure, figuresOf, ratesOf } from "../../admin/metrics/present.ts";
import { type Html, html, type Markup } from "../html.ts";
import { linkTo } from "../page.ts";
import { rateChart, sparkBars } from "./charts.ts";

export interface Card {
  runtime: string;
  /** Its part in the rollout. */
  role: string | undefined;
  trend: Trend | undefined;
}

/** One runtime's figures over time. `labelOf` names a bucket by its start. */
export function runtimeCard({ runtime, role, trend }: Card, labelOf: (at: number) => string): Html {
  const none = html`<p class="idle">Nothing is on record for it in this range.</p>`;
  return html`<article class="card runtime" aria-label="${runtime}">
    <header>
      <h2><a href="${linkTo("runs", { runtime })}">${runtime}</a></h2>
      ${role && html`<span class="role">${role}</span>`}
    </header>
    ${trend ? figuresOver(trend, labelOf) : none}
  </article>`;
}

function figuresOver({ total, buckets }: Trend, labelOf: (at: number) => string): Markup {
  const [completed, delivered] = ratesOf(total);
  const periods = buckets.map(({ at, metrics }) => ({
    label: labelOf(at),
    rates: metrics ? ratesOf(metrics) : [],
    figures: metrics ? figuresOf(metrics) : [],
  }));
  const points = periods.map(({ label, rates }) => ({
    label,
    completed: rates[0]?.amount ?? null,
    delivered: rates[1]?.amount ?? null,
    summary: rates.map(spoken).join("; ") || "no runs",
  }));
  const figures = figuresOf(total);
  const rows = figures.map(
    ({ name, value, detail }, at) => html`<div class="figure">
      <dt>${name}</dt><dd class="detail">${detail}</dd>
      <dd class="trend">${sparkBars(periods.map((period) => period.figures[at]?.amount ?? null))}</dd>
      <dd class="value">${value}</dd>
    </div>`,
  );
  const numbers = periods
    .filter((period) => period.figures.length > 0)
    .map(
      ({ label, rates, figures }) =>
        html`<tr><th scope="row">${label}</th>${[...rates, ...figures].map(({ value }) => html`<td>${value}</td>`)}</tr>`,
    );
  return html`<dl class="rates">${rate("delivered", delivered)}${rate("completed", completed)}</dl>
    ${rateChart(points, `${spoken(delivered)}; ${spoken(completed)}. The table at the end of this card has each period.`)}
    <dl class="figures">${rows}</dl>
    <details class="numbers"><summary>The charts as a table</summary>
      <div tabindex="0" role="group" aria-label="Figures by period"><table>
        <tr><th scope="col">From (UTC)</th>${[completed, delivered, ...figures].map(({ name }) => html`<th scope="col">${name}</th>`)}</tr>
        ${numbers}
      </table></div>
    </details>`;
}

function rate(kind: string, { name, value, detail }: Figure): Html {
  return html`<div class="${kind}"><dt>${name}</dt><dd><strong>${value}</strong> ${detail}</dd></div>`;
}

function spoken({ name, value, amount }: Figure): string {
  return `${name}: ${amount === null ? "none judged" : value}`;
}
