import type { Proof, VerifyReport } from "../checks/check.ts";
import { NO_EVIDENCE, verdictOn } from "../checks/verdict.ts";
import type { Delivery, Outcome } from "../core/change.ts";
import type { ErrorCode, GravlockError } from "../core/errors.ts";

/** What became of one tool call. */
export interface CallReport {
  id?: string;
  name: string;
  outcome: Outcome;
  /** Why it was refused or failed. In shadow mode, why it would have been. */
  code?: ErrorCode;
  message?: string;
  /** The file that it is about, from the workspace. */
  path?: string;
  /** The arguments at fault, as `field: problem`. */
  faults?: string[];
  decision?: { verdict: "allow" | "review" | "deny"; rule: string };
  /** The text reached outside its window of lines, and was accepted because the file holds it only once. */
  rangeMismatch?: boolean;
  /** A command's. Null if it was stopped. */
  exitCode?: number | null;
}

/** A call's outcome, and what to send back to the model. */
export interface Handled extends CallReport {
  isError: boolean;
  result: Record<string, unknown>;
  /** For an edit: its diff, unredacted, and the file's SHA-256 before and after. */
  diff?: string;
  before?: string | null;
  after?: string | null;
}

export interface FileReport {
  path: string;
  /** SHA-256, or null where there is no file. */
  before: string | null;
  after: string | null;
  added: number;
  removed: number;
}

/** The verdict on a run, with what it rests on. */
export interface Report {
  run: string;
  /** The provider's claim. */
  agentStatus: string | null;
  /** What gravlock observed. Null in shadow mode. */
  delivery: Delivery | null;
  /** Null unless it is verified. */
  proof: Proof | null;
  reason: string;
  /** The id to apply or undo, if a change was stored. */
  change: string | null;
  calls: CallReport[];
  files: FileReport[];
  verify: VerifyReport | null;
  /** With secrets redacted. */
  diff: string;
  notices: string[];
}

/** The report of a run that failed before anything could be done. */
export function emptyReport(error: GravlockError): Omit<Report, "run" | "notices"> {
  const verdict = verdictOn({ ...NO_EVIDENCE, error });
  return { agentStatus: null, ...verdict, change: null, calls: [], files: [], verify: null, diff: "" };
}
