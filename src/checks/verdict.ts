import type { Delivery } from "../core/change.ts";
import type { GravlockError } from "../core/errors.ts";
import { some } from "../core/wording.ts";
import type { Proof } from "./check.ts";
import type { CheckVerdict } from "./check-verdict.ts";

/** All that was observed of a run. The agent's own word can lower the verdict, and never raise it. */
export interface Evidence {
  /** What ended the run early. */
  error?: GravlockError;
  /** Calls that used a tool or an argument which their dialect does not know. */
  incompatible: readonly string[];
  /** Edits and commands that were asked for, and how many of them were refused. */
  asked: number;
  refused: number;
  /** Files whose last edit was refused. */
  unmet: readonly string[];
  files: number;
  /** Policy's reasons, about the final diff. */
  denied: readonly string[];
  held: readonly string[];
  /** Why the agent did not finish, if it says so. */
  unfinished?: string;
  check?: CheckVerdict;
  /** What is missing from the record, or from the change that was checked. */
  gap?: string;
}

export interface Verdict {
  delivery: Delivery;
  /** Null unless it is verified. */
  proof: Proof | null;
  reason: string;
}

/** The evidence of a run in which nothing happened. */
export const NO_EVIDENCE: Evidence = {
  incompatible: [],
  asked: 0,
  refused: 0,
  unmet: [],
  files: 0,
  denied: [],
  held: [],
};

/** Each row gives its reason if it applies, and the first to do so wins. */
const ROWS: readonly [Delivery, (evidence: Evidence) => string | false | undefined][] = [
  ["cancelled", ({ error }) => error?.code === "cancelled" && error.reason],
  ["interrupted", ({ error }) => error?.code === "interrupted" && error.reason],
  ["error", ({ error }) => error?.message],
  [
    "incompatible",
    ({ incompatible }) => incompatible.length > 0 && `The dialect could not read ${some(incompatible)}.`,
  ],
  ["refused", ({ denied }) => listed(denied)],
  [
    "refused",
    ({ asked, refused, files }) =>
      files === 0 && asked > 0 && refused === asked && `Every edit and command was refused (${asked}).`,
  ],
  ["no_change", ({ files }) => files === 0 && "No file changed."],
  ["failed", ({ check }) => check?.outcome === "failed" && check.reason],
  ["needs_review", ({ held }) => listed(held)],
  ["partial", ({ unmet }) => unmet.length > 0 && `An edit was refused and never made good: ${some(unmet)}.`],
  ["partial", ({ unfinished }) => unfinished && `The agent did not finish: ${unfinished}`],
  ["partial", ({ check }) => check?.outcome === "partial" && check.reason],
  ["unverified", ({ check }) => check?.outcome === "unverified" && check.reason],
  ["unverified", ({ check, gap }) => check && gap && `The check passed, but ${gap}.`],
];

export function verdictOn(evidence: Evidence): Verdict {
  for (const [delivery, reasonFor] of ROWS) {
    const reason = reasonFor(evidence);
    if (reason) return { delivery, proof: null, reason };
  }
  const { check } = evidence;
  return check?.outcome === "fixes" || check?.outcome === "holds"
    ? { delivery: "verified", proof: check.outcome, reason: check.reason }
    : { delivery: "unverified", proof: null, reason: "No check ran." };
}

const MAX_REASONS = 3;

function listed(reasons: readonly string[]): string | false {
  const more = reasons.length > MAX_REASONS ? ` And ${reasons.length - MAX_REASONS} more.` : "";
  return reasons.length > 0 && reasons.slice(0, MAX_REASONS).join(" ") + more;
}
