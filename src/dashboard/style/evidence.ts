/** Calls, output and diffs. */
export const EVIDENCE = `
pre { padding: 12px 14px; border: 1px solid var(--line); border-radius: 8px; background: var(--well); font-size: 0.8125rem; white-space: pre-wrap; tab-size: 4; }
section > pre { padding: 16px 20px; border-radius: 12px; background: var(--card); }
.gap { display: block; margin-block: 8px; padding: 4px; border-block: 1px dashed var(--edge); color: var(--warn); text-align: center; }
mark { padding: 0 2px; border-radius: 3px; background: var(--warn); color: var(--card); white-space: nowrap; }

.calls > li + li { border-top: 1px solid var(--line); }
.calls summary { display: flex; align-items: center; gap: 12px; padding: 10px 16px; outline-offset: -2px; border-radius: 11px; }
.calls summary::-webkit-details-marker { display: none; }
.calls summary::after { content: ""; flex: none; width: 7px; height: 7px; border: solid var(--edge); border-width: 0 2px 2px 0; rotate: -45deg; }
.calls [open] > summary::after { rotate: 45deg; }
.calls > li:has(summary:hover) { background: color-mix(in srgb, var(--well) 50%, transparent); }
.index { flex: none; min-width: 1.2em; color: var(--quiet); font-size: 0.8125rem; text-align: right; }
.what { flex: 1; }
.what strong { margin-right: 8px; font-weight: 600; }
.what code { color: var(--quiet); }
.inside { display: grid; gap: 14px; padding: 4px 16px 18px; font-size: 0.875rem; }
.panes { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 280px), 1fr)); gap: 12px; }
.panes > div { display: grid; grid-template-rows: auto 1fr; }
.second { padding-top: 12px; border-top: 1px dashed var(--line); }
.second h3 { margin-bottom: 8px; color: var(--ink); font-weight: 600; }
.panes h3 { margin-bottom: 4px; }
.check pre, .check + .check { margin-top: 12px; }
.history { display: grid; gap: 6px; }
.history li { display: flex; flex-wrap: wrap; gap: 0 16px; }
.history time { color: var(--quiet); }
.decide { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 380px), 1fr)); gap: 16px; }
.decide > div { display: flex; justify-content: space-between; align-items: center; gap: 16px; }

.files { margin-bottom: 12px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); font-size: 0.875rem; }
.files li { display: flex; align-items: baseline; gap: 12px; padding: 7px 14px; }
.files li + li { border-top: 1px solid var(--line); }
.files span { flex: none; }
.files .quiet { margin-right: auto; }
.plus { color: var(--good); } .minus { color: var(--bad); }

.diff { overflow: hidden; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.diff table { table-layout: fixed; font: 0.8125rem/1.6 var(--mono); font-variant-ligatures: none; }
.diff col { width: clamp(2.6em, 6vw, 4.2em); }
.diff col:nth-child(3) { width: 2em; }
.diff col:last-child { width: auto; }
.diff td { padding: 0; vertical-align: top; }
/* Right-to-left letters move their neighbours with no control character. Code is shown in the order that it runs. */
.diff td, .diff th, .files code { direction: ltr; unicode-bidi: bidi-override; }
.diff .file th { padding: 8px 14px; background: var(--well); color: var(--ink); font-weight: 700; text-align: left; }
.diff .file:not(:first-child) { border-top: 1px solid var(--line); }
.diff .hunk td, .diff .note td { padding: 2px 14px; color: var(--quiet); }
.diff .hunk { background: color-mix(in srgb, var(--accent) 6%, transparent); }
.line td:not(:last-child) { color: var(--quiet); text-align: right; user-select: none; }
.line td:nth-child(3) { color: var(--tone); font-weight: 700; text-align: center; }
.line td:last-child { padding-right: 12px; white-space: pre-wrap; tab-size: 4; }
.added { --tone: var(--good); } .removed { --tone: var(--bad); }
.added, .removed { background: color-mix(in srgb, var(--tone) 11%, transparent); }
.cr { margin-left: 4px; padding: 0 2px; border: 1px solid var(--line); border-radius: 3px; color: var(--quiet); font-size: 0.625rem; user-select: none; }
`;
