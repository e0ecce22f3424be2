import type { Delivery } from "../core/change.ts";
import type { GravlockError } from "../core/errors.ts";
import { count, some } from "../core/wording.ts";
import type { Report, VerifyReport } from "./report.ts";

/** All that was observed of a run. The agent's own word is deliberately not among it. */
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
  /** Tests and test configuration that the change rewrote or removed. */
  weakened: readonly string[];
  verify: VerifyReport | undefined;
  recordComplete: boolean;
}

type Row = [Delivery, (evidence: Evidence) => string | false | undefined];

/** Each row gives its reason if it applies, and the first to do so wins. */
const ROWS: readonly Row[] = [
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
  [
    "failed",
    ({ verify }) => verify?.passed === false && `The check \`${verify.command}\` ${failure(verify)}.`,
  ],
  ["needs_review", ({ held }) => listed(held)],
  ["partial", ({ unmet }) => unmet.length > 0 && `An edit was refused and never made good: ${some(unmet)}.`],
  ["unverified", ({ verify }) => !verify && "No check ran."],
  [
    "unverified",
    ({ weakened }) =>
      weakened.length > 0 && `The check passed, but the change alters what checks it: ${some(weakened)}.`,
  ],
  [
    "unverified",
    ({ recordComplete }) => !recordComplete && "The check passed, but part of the run is not on record.",
  ],
];

export function verdictOn(evidence: Evidence): { delivery: Delivery; reason: string } {
  for (const [delivery, reasonFor] of ROWS) {
    const reason = reasonFor(evidence);
    if (reason) return { delivery, reason };
  }
  const reason = `${count(evidence.files, "file")} changed, and \`${evidence.verify?.command}\` passed on the result.`;
  return { delivery: "verified", reason };
}

const MAX_REASONS = 3;

function listed(reasons: readonly string[]): string | false {
  const more = reasons.length > MAX_REASONS ? ` And ${reasons.length - MAX_REASONS} more.` : "";
  return reasons.length > 0 && reasons.slice(0, MAX_REASONS).join(" ") + more;
}

function failure({ exitCode }: VerifyReport): string {
  return exitCode === null ? "was stopped before it finished" : `failed with exit code ${exitCode}`;
}

/** The report of a run that failed before anything could be done. */
export function emptyReport(error: GravlockError): Omit<Report, "run" | "notices"> {
  const none = { incompatible: [], unmet: [], denied: [], held: [], weakened: [] };
  const verdict = verdictOn({
    ...none,
    error,
    asked: 0,
    refused: 0,
    files: 0,
    verify: undefined,
    recordComplete: true,
  });
  return { agentStatus: null, ...verdict, change: null, calls: [], files: [], verify: null, diff: "" };
}
