/** Why something was refused or failed. docs/reference/errors.md explains each one. */
export type ErrorCode =
  // The request, or the user's own files
  | "invalid_usage"
  | "invalid_settings"
  | "invalid_policy"
  | "invalid_input"
  | "no_workspace"
  // A tool call or a change
  | "unknown_tool"
  | "invalid_arguments"
  | "outside_workspace"
  | "protected_path"
  | "policy_denied"
  | "needs_review"
  | "stale_edit"
  | "ambiguous_edit"
  | "not_found"
  | "already_exists"
  | "too_large"
  | "not_text"
  | "redacted_content"
  | "conflict"
  | "check_failed"
  | "no_sandbox"
  | "unsupported"
  | "function_failed"
  | "not_applicable"
  // A backend
  | "no_backend"
  | "not_installed"
  | "signed_out"
  | "not_eligible"
  | "quota_exhausted"
  | "over_capacity"
  | "unknown_model"
  | "unknown_session"
  | "permission_denied"
  | "empty_answer"
  | "bad_reply"
  | "limit_reached"
  | "network"
  | "backend_failed"
  // The run
  | "timeout"
  | "cancelled"
  | "interrupted"
  | "recursion"
  | "ledger_unavailable"
  | "io_error"
  | "internal";

/** Ends that come of the request or of this machine. They would be the same on any model, and count against none. */
export const USAGE_ERRORS: readonly ErrorCode[] = [
  "invalid_usage",
  "invalid_settings",
  "invalid_policy",
  "invalid_input",
  "no_workspace",
  "outside_workspace",
  "protected_path",
  "not_found",
  "not_text",
  "too_large",
  "no_sandbox",
  "no_backend",
  "unknown_session",
  "recursion",
  "ledger_unavailable",
  "io_error",
];

/** One thing wrong with one argument of a tool call. */
export interface Fault {
  field: string;
  problem: "missing" | "mistyped" | "unknown" | "range" | "truncated";
  detail: string;
}

interface ErrorDetails {
  cause?: unknown;
  /** The tool call as it arrived. */
  raw?: unknown;
  faults?: readonly Fault[];
  /** What the model had said before the failure. */
  partialText?: string;
  /** When exhausted quota or capacity comes back, if the provider said. */
  resetsAt?: Date;
}

/** Every failure that gravlock reports: a code for programs, then what happened and what to do next. */
export class GravlockError extends Error {
  override readonly name = "GravlockError";
  readonly code: ErrorCode;
  /** What happened. */
  readonly reason: string;
  /** What to do next. */
  readonly remedy: string;
  readonly raw: unknown;
  readonly faults: readonly Fault[];
  readonly partialText: string | undefined;
  readonly resetsAt: Date | undefined;

  constructor(code: ErrorCode, reason: string, remedy: string, details: ErrorDetails = {}) {
    super(`${reason}${reason.includes("\n") ? "\n" : " "}${remedy}`, { cause: details.cause });
    this.code = code;
    this.reason = reason;
    this.remedy = remedy;
    this.raw = details.raw;
    this.faults = details.faults ?? [];
    this.partialText = details.partialText;
    this.resetsAt = details.resetsAt;
  }

  /** The same failure, with more known about it. */
  with(details: ErrorDetails): GravlockError {
    const { cause, raw, faults, partialText, resetsAt } = this;
    const known = { cause, raw, faults, partialText, resetsAt };
    return new GravlockError(this.code, this.reason, this.remedy, { ...known, ...details });
  }
}

/** Gives anything that was thrown a code and a next step. */
export function toGravlockError(error: unknown): GravlockError {
  if (error instanceof GravlockError) return error;
  const details = { cause: error };
  if (error instanceof Error && error.name === "AbortError") {
    return error.cause instanceof GravlockError ? error.cause : cancelled();
  }
  if (error instanceof Error && "syscall" in error) {
    const remedy = "Check that the path exists, that you may use it and that the disk has room.";
    return new GravlockError("io_error", `${error.message}.`, remedy, details);
  }
  const remedy = "This is a fault in gravlock; please report it.";
  return new GravlockError("internal", `${messageOf(error)}.`, remedy, details);
}

export function cancelled(): GravlockError {
  return new GravlockError("cancelled", "The run was cancelled.", "Start it again if you still need it.");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of a system error. */
export function errnoOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Tells whether `act` worked, where the errors in `harmless` are a way of not working. */
export function unless(harmless: readonly string[], act: () => void): boolean {
  try {
    act();
    return true;
  } catch (error) {
    if (harmless.includes(errnoOf(error) ?? "")) return false;
    throw error;
  }
}
