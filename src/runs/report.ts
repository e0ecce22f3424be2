import type { FileReport } from "../changes/file-report.ts";
import type { Proof, VerifyReport } from "../checks/check.ts";
import { NO_EVIDENCE, verdictOn } from "../checks/verdict.ts";
import type { Delivery } from "../core/change.ts";
import type { GravlockError } from "../core/errors.ts";
import type { CallReport } from "../gate/call-report.ts";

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
