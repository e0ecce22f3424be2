import { type ErrorCode, GravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";

const ASK_WITHOUT_TOOLS = "Attach what it needs with @path, and ask for an answer that needs no tools.";
const ALLOW_MORE_TIME = "Ask for less at once, or raise GEMINI_MCP_TIMEOUT and any AGY_PRINT_TIMEOUT.";
export const TRY_AGAIN = "Try again; if it goes on, run `agy` in a terminal to see whether it works there.";

export const TIMED_OUT = /print timeout after|time(?:d )?out waiting for response|DEADLINE_EXCEEDED/i;

/** The first row that matches wins, so a cause stands before the general words that may come with it. */
const FAILURES: readonly [pattern: RegExp, code: ErrorCode, remedy: string][] = [
  [/auto-denied|user denied permission/i, "permission_denied", ASK_WITHOUT_TOOLS],
  [/credits balance is too low/i, "quota_exhausted", "Add AI credits, or use another backend."],
  [
    /quota reached|RESOURCE_EXHAUSTED/i,
    "quota_exhausted",
    "Wait for the quota to reset, or use another model or backend.",
  ],
  [
    /high traffic|No capacity available|UNAVAILABLE \(code 503\)/i,
    "over_capacity",
    "Try again in a minute, or use another model.",
  ],
  [
    /API key not valid|GEMINI_API_KEY environment variable is not set/i,
    "signed_out",
    "Set GEMINI_API_KEY to a key from https://aistudio.google.com/apikey.",
  ],
  [
    /authentication (?:required|expired|failed|timed out)|UNAUTHENTICATED|Please sign in/i,
    "signed_out",
    'Set GEMINI_API_KEY and "modelProvider": "gemini" in agy\'s settings.json, or run `agy` in a terminal and sign in.',
  ],
  [
    /location is not supported|available in your location/i,
    "not_eligible",
    "Google does not offer it where you are; use another backend.",
  ],
  [/Verify your account|not eligible/i, "not_eligible", "Run `agy` in a terminal and do as it asks."],
  [
    /invalid model selection|not recognized as a known model/i,
    "unknown_model",
    "Name a model that `agy models` lists, or none.",
  ],
  [TIMED_OUT, "timeout", ALLOW_MORE_TIME],
  [/for flag -+print-timeout/, "invalid_settings", "Give AGY_PRINT_TIMEOUT a unit, as in 30m, or unset it."],
  [
    /flags? provided but not defined|--settings: unknown setting/,
    "unsupported",
    "This agy refuses what its help offers. Update agy and gravlock, and report it if it stays.",
  ],
  [
    /^(?:error: )?interrupted$/im,
    "interrupted",
    "Something outside gravlock stopped it; send the request again.",
  ],
  [
    /dial tcp|no such host|connection refused|TLS handshake|x509:/i,
    "network",
    "Check the connection, HTTPS_PROXY and GOOGLE_GEMINI_BASE_URL.",
  ],
];

/** The coded error for what agy said, if it is a failure that we know. */
export function recognize(said: string, now: Date): GravlockError | undefined {
  for (const [pattern, code, remedy] of FAILURES) {
    const found = pattern.exec(said);
    if (!found) continue;
    const words = said.slice(said.lastIndexOf("\n", found.index) + 1);
    // Only a wrong model is followed by something worth showing: the right ones.
    const [quoted = ""] = code === "unknown_model" ? words.split("\nAGY_ERROR") : words.split("\n", 1);
    return new GravlockError(code, quoting(quoted), remedy, {
      resetsAt: resetOf(words, now),
    });
  }
  return undefined;
}

/** The error for what agy said: a known one, or else the one that it `stated` as the turn's. */
export function explain(said: string, stated: string | undefined, now: Date): GravlockError | undefined {
  const known = recognize(stated ?? "", now);
  // stderr has more to say about a wrong model, and is all there is when the result is silent.
  if (known && known.code !== "unknown_model") return known;
  const unknown = stated ? new GravlockError("backend_failed", quoting(stated), TRY_AGAIN) : undefined;
  return recognize(said, now) ?? unknown;
}

/** agy's words as a sentence, so that they do not run into the remedy. */
function quoting(words: string): string {
  return `agy said: ${excerpt(words).replace(/(?<![.!?])$/, ".")}`;
}

export function timedOut(): GravlockError {
  return new GravlockError(
    "timeout",
    "agy reached its time limit before the turn was over.",
    ALLOW_MORE_TIME,
  );
}

export function softDenial(actions: readonly string[]): GravlockError {
  const reason = `agy ended the turn when it was refused a permission: ${[...new Set(actions)].join(", ")}.`;
  return new GravlockError("permission_denied", reason, ASK_WITHOUT_TOOLS);
}

export function unknownConversation(id: string): GravlockError {
  const reason = `agy has no conversation ${excerpt(id, 80)}.`;
  return new GravlockError("unknown_session", reason, "Ask again without a session, to start a new one.");
}

function resetOf(words: string, now: Date): Date | undefined {
  const found = /Resets in (?=\d)(?:(\d{1,3})d)?(?:(\d{1,5})h)?(?:(\d{1,5})m)?(?:(\d{1,7})s)?/.exec(words);
  if (!found) return undefined;
  const seconds = [86_400, 3600, 60, 1].reduce((sum, unit, at) => sum + unit * Number(found[at + 1] ?? 0), 0);
  return new Date(now.getTime() + seconds * 1000);
}
