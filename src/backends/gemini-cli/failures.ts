import { type ErrorCode, GravlockError } from "../../core/errors.ts";
import { duration, excerpt } from "../../core/wording.ts";
import type { Exit } from "../../system/child.ts";

export const SIGN_IN_STEPS =
  'To sign in, set GEMINI_API_KEY, or run "gemini" once and choose a method there.';

export const START_ANEW = "Leave out the session to start a new conversation.";

interface CliFailure {
  code: ErrorCode;
  words: RegExp;
  /** HTTP statuses that mean this when the words match no row. */
  statuses?: number[];
  remedy: string;
}

/** The first row that matches wins. Words come before status, since ACP reports a 404 as 500. */
const FAILURES: readonly CliFailure[] = [
  {
    code: "unknown_session",
    words: /Invalid session identifier|No previous sessions found|Error resuming session/i,
    remedy: START_ANEW,
  },
  {
    code: "unknown_model",
    words: /is not found for API version|ModelNotFoundError|Requested entity was not found/i,
    statuses: [404],
    remedy: 'Choose one that "gemini --list-models" shows, or leave the model out.',
  },
  {
    code: "too_large",
    words: /exceeds the maximum number of tokens/i,
    statuses: [413],
    remedy: "Attach less, or start a new conversation.",
  },
  {
    code: "signed_out",
    words:
      /API key (not valid|expired|is missing)|must specify the GEMINI_API_KEY|set an Auth method|Invalid auth method|Authentication required|Manual authorization/i,
    statuses: [401],
    remedy: SIGN_IN_STEPS,
  },
  {
    code: "not_eligible",
    words: /IneligibleTier|not eligible|no longer supported for/i,
    remedy: "Sign Gemini CLI in with an API key or a Cloud project, or choose another backend.",
  },
  {
    code: "over_capacity",
    words: /overloaded|high demand|No capacity available|MODEL_CAPACITY|SERVER_ERROR/i,
    statuses: [502, 503, 504],
    remedy: "Try again shortly, or choose another model.",
  },
  {
    code: "quota_exhausted",
    words: /quota|RESOURCE_EXHAUSTED|Rate limit exceeded|exhausted your capacity/i,
    statuses: [429],
    remedy: "Wait for it to reset, or choose another model.",
  },
  {
    code: "permission_denied",
    words: /PERMISSION_DENIED|does not have permission/i,
    statuses: [403],
    remedy: "Check that this key or account may use the model.",
  },
  {
    code: "empty_answer",
    words: /empty response|NO_RESPONSE_TEXT|THINKING_ONLY/i,
    remedy: "Try again, or reword the request.",
  },
  {
    code: "bad_reply",
    words: /without a finish reason|NO_FINISH_REASON|MALFORMED_FUNCTION|(SAFETY|RECITATION|OTHER)_BLOCKED/i,
    remedy: "The stream broke off or Google blocked it. Try again, or reword the request.",
  },
  {
    code: "network",
    words: /fetch.failed|ECONN(RESET|REFUSED)|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|UND_ERR|INCOMPLETE_JSON/i,
    remedy: "Check the connection, any proxy, and GOOGLE_GEMINI_BASE_URL.",
  },
];

const WAIT = /(?:retry|reset) (?:after|in) (?=\d)(?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?/i;
// It writes these on success too.
const NOISE =
  /^(\s+at |Warning: |Ripgrep is not|\[STARTUP\]|Skipping project|Project hooks disabled|Loaded cached|\s*$)/;

/** Turns the CLI's words, with its HTTP status and its exit if it has them, into a coded error. */
export function failureOf(said: string, status: number | undefined, now: Date, exit?: Exit): GravlockError {
  const words = excerpt(said) || (exit?.code === 0 ? "it produced no output" : "Unknown error");
  const { code, remedy } = FAILURES.find((row) => row.words.test(words)) ??
    FAILURES.find((row) => status !== undefined && row.statuses?.includes(status)) ?? {
      code: "backend_failed",
      remedy: 'Run "gemini" by itself to see whether it works, or "gravlock doctor".',
    };
  const [wait, hours = 0, minutes = 0, seconds = 0] = WAIT.exec(words) ?? [];
  const waitMs = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
  const resetsAt = wait && waitMs > 0 ? new Date(now.getTime() + waitMs) : undefined;
  const reason = `${headingOf(exit)}: ${words}${/[.!?]$/.test(words) ? "" : "."}`;
  return new GravlockError(code, reason, remedy, { resetsAt });
}

/** The error for a process that ended before it had started. One from before 0.35 refuses our flags. */
export function startFailure(stderr: string, exit: Exit, now: Date): GravlockError {
  const [refusal] = /^Unknown arguments?: .{1,200}/m.exec(stderr) ?? [];
  if (refusal) {
    const reason = `This Gemini CLI lacks a flag that gravlock needs (${excerpt(refusal)}).`;
    const remedy = 'Update it with "npm install -g @google/gemini-cli", or choose another backend.';
    return new GravlockError("unsupported", reason, remedy);
  }
  const said = stderr.split(/\r?\n/).filter((line) => !NOISE.test(line));
  return failureOf(said.join("\n"), undefined, now, exit);
}

export function tooSlow(step: string, ms: number): GravlockError {
  const reason = `Gemini CLI did not ${step} within ${duration(ms)}.`;
  return new GravlockError("backend_failed", reason, 'Run "gemini" by itself to see what it is waiting for.');
}

// "Command failed with exit code" is gemini-mcp-tool's form, which callers match on.
function headingOf(exit: Exit | undefined): string {
  if (exit?.signal) return `Gemini CLI was ended by ${exit.signal}`;
  return exit?.code ? `Command failed with exit code ${exit.code}` : "Gemini CLI failed";
}
