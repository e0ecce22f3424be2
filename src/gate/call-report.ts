import type { Outcome } from "../core/change.ts";
import type { ErrorCode } from "../core/errors.ts";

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

/** What is learned about a call on its way. It is filled in as it goes, so that a refusal keeps it too. */
export type CallDetails = Pick<
  Handled,
  "path" | "decision" | "rangeMismatch" | "exitCode" | "diff" | "before" | "after"
>;
