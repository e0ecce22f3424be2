import { type Html, html } from "../html.ts";

export interface RatePoint {
  label: string;
  /** From 0 to 1, or null where no run was judged. */
  completed: number | null;
  delivered: number | null;
  /** For the tooltip. */
  summary: string;
}

const MAX_DOTS = 31;

/** Both rates over time, with the gap between them shaded. Lengths are percentages, so text keeps its size. */
export function rateChart(points: readonly RatePoint[], description: string): Html {
  const step = 100 / points.length;
  const placed = points.map((point, at) => ({ ...point, x: round((at + 0.5) * step) }));
  const line = (name: "completed" | "delivered") =>
    placed.flatMap(({ x, [name]: rate }) => (rate === null ? [] : [{ x, y: round(100 - 100 * rate) }]));
  const [completed, delivered] = [line("completed"), line("delivered")];
  const path = (spots: typeof completed) => spots.map(({ x, y }) => `${x},${y}`).join(" ");
  const dots = (name: string, spots: typeof completed) =>
    spots.length <= MAX_DOTS &&
    spots.map(({ x, y }) => html`<circle class="${name}" cx="${x}%" cy="${y}%" r="3"/>`);
  const grid = [0, 50, 100].map(
    (y) =>
      html`<line x2="100%" y1="${y}%" y2="${y}%"/><text x="-8" y="${y}%" dy="4" text-anchor="end">${100 - y}%</text>`,
  );
  return html`<div class="chart"><svg role="img" aria-label="${description}">
    ${grid}
    <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      <polygon points="${path([...completed, ...delivered.toReversed()])}"/>
      <polyline class="completed" points="${path(completed)}"/>
      <polyline class="delivered" points="${path(delivered)}"/>
    </svg>
    ${dots("completed", completed)}${dots("delivered", delivered)}
    ${delivered.length === 0 && html`<text x="50%" y="30%" text-anchor="middle">No run was judged in this range</text>`}
    <text y="100%" dy="20">${points[0]?.label}</text>
    <text x="100%" y="100%" dy="20" text-anchor="end">${points.at(-1)?.label}</text>
    ${points.map(({ label, summary }, at) => html`<rect x="${round(at * step)}%" width="${round(step)}%" height="100%"><title>${label}: ${summary}</title></rect>`)}
  </svg></div>`;
}

/** Small bars, scaled to the largest. A table on the same card gives their numbers. */
export function sparkBars(amounts: readonly (number | null)[]): Html {
  const most = Math.max(...amounts.map((amount) => amount ?? 0));
  const bars = amounts.map((amount, at) =>
    amount ? `M${at + 0.5} 20v-${round(Math.max(2, (20 * amount) / most))}` : "",
  );
  return html`<svg class="spark" viewBox="0 0 ${amounts.length} 21" preserveAspectRatio="none" aria-hidden="true">
    <rect y="20" width="${amounts.length}" height="1"/><path d="${bars.join("")}"/>
  </svg>`;
}

function round(length: number): number {
  return Number(length.toFixed(2));
}
