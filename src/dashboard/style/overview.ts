/** The rollout, and the runtimes' cards with their charts. */
export const OVERVIEW = `
.rollout { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: center; gap: 14px 24px; margin: 0 0 16px; }
.rollout > div { flex: 1 1 320px; }
.rollout .facts { gap: 4px 28px; font-size: 0.875rem; }
.rollout .facts div { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 8px; margin-top: 6px; }

/* A card's 17 parts are rows of the outer grid, so that like stands beside like. */
.runtimes { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); column-gap: 16px; }
.runtime { display: grid; grid-row: span 17; grid-template-rows: subgrid; grid-template-columns: minmax(0, 1fr); margin-bottom: 16px; }
.runtime header { display: flex; justify-content: space-between; align-items: start; gap: 12px; }
.runtime h2 a { color: inherit; text-decoration-color: var(--line); }
.idle { grid-row: span 2; align-self: center; padding: 24px; color: var(--quiet); text-align: center; }
.rates { display: grid; grid-template-columns: 1fr 1fr; align-items: end; gap: 16px; margin-top: 14px; }
.rates dt::before { content: ""; display: inline-block; width: 18px; margin-right: 7px; border-top: 2px dashed var(--edge); vertical-align: middle; }
.rates .delivered dt::before { border-top: 3px solid var(--accent); }
.rates dd { color: var(--quiet); font-size: 0.8125rem; }
.rates strong { margin-right: 4px; font-size: 2rem; line-height: 1.25; letter-spacing: -0.02em; }
.rates .delivered strong { color: var(--accent); }

.chart { padding: 18px 0 38px 40px; }
.chart > svg { display: block; width: 100%; height: 124px; }
.chart svg { overflow: visible; }
.chart line { stroke: var(--line); }
.chart text { fill: var(--quiet); font-size: 0.75rem; }
.chart polygon { fill: var(--accent); opacity: 0.09; }
.chart polyline { fill: none; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.chart .completed { stroke: var(--edge); stroke-width: 1.5; }
.chart .delivered { stroke: var(--accent); stroke-width: 2.25; }
.chart polyline.completed { stroke-dasharray: 5 4; }
.chart circle.completed { fill: var(--card); }
.chart circle.delivered { fill: var(--accent); stroke-width: 0; }
.chart rect { fill: var(--ink); opacity: 0; }
.chart rect:hover { opacity: 0.05; }

.figures { display: contents; }
.figure { display: grid; grid-template-columns: minmax(0, 1fr) clamp(48px, 13vw, 150px) 6em; align-content: start; column-gap: 14px; padding: 6px 0; border-top: 1px solid var(--line); }
.figure dt { color: var(--ink); font-size: 0.875rem; font-weight: 400; }
.figure .detail { grid-area: 2 / 1 / 3 / 4; margin-top: -2px; color: var(--quiet); font-size: 0.75rem; }
.figure .trend { grid-area: 1 / 2; }
.figure .value { grid-area: 1 / 3; font-weight: 600; text-align: right; }
.spark { display: block; width: 100%; height: 18px; margin-top: 2px; }
.spark rect { fill: var(--line); }
.spark path { stroke: var(--spark); stroke-width: 0.6; }
.numbers { padding-top: 10px; border-top: 1px solid var(--line); font-size: 0.8125rem; }
.numbers summary { color: var(--quiet); }
.numbers div { margin-top: 8px; overflow-x: auto; }
.numbers th, .numbers td { padding: 4px 10px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
`;
