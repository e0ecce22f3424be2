import { type Html, html } from "../html.ts";

/** Each tone has a sign as well as a colour. */
const TONES = [
  { tone: "good", sign: "✓", words: ["verified", "answered", "executed", "passed", "applied", "approved"] },
  {
    tone: "warn",
    sign: "!",
    words: ["needs_review", "partial", "held", "interrupted", "unknown", "candidate differs"],
  },
  { tone: "bad", sign: "✕", words: ["error", "incompatible", "refused", "failed", "rejected"] },
  { tone: "info", sign: "○", words: ["unverified", "running", "pending"] },
];

/** A verdict, an outcome or a state. */
export function badge(word: string): Html {
  const { tone, sign } = TONES.find(({ words }) => words.includes(word)) ?? { tone: "plain", sign: "–" };
  return html`<span class="badge ${tone}"><span aria-hidden="true">${sign}</span>${word.replaceAll("_", " ")}</span>`;
}
