import { GravlockError } from "../../core/errors.ts";
import { excerpt } from "../../core/wording.ts";
import { cutAtLimit } from "../answer-text.ts";
import { quoting, recognize, softDenial, TIMED_OUT, TRY_AGAIN, timedOut } from "./failures.ts";
import type { Heard } from "./heard.ts";
import type { Plan } from "./launch.ts";

export interface Answer {
  text: string;
  partial?: string;
  notices?: string[];
}

/** `undefined` when the run gave neither an answer nor a reason. */
export type Verdict = Answer | GravlockError | undefined;

// Builds before 1.1.1 print these where the answer should be, and exit 0.
const FAILED_FIRST_LINE = /^Authentication required\. Please visit.*/;
const FAILED_LAST_LINE = /^Error: (?:time(?:d )?out waiting for response|authentication .*)$/;

/** Weighs what a run printed. The exit code says little: agy exits 0 after many failures. */
export function judge(heard: Heard, code: number | null, stderr: string, plan: Plan, now: Date): Verdict {
  const { result, text } = heard;
  if (heard.overflowed && (result?.status ?? "SUCCESS") === "SUCCESS") return { text, partial: cutAtLimit() };
  const cutShort = cutShortBy(heard, stderr, now);
  if (cutShort) return cutShort;
  const isBlank = text.trim() === "";
  const { stage, harmless } = plan.restraint;
  const denial = denialOf(heard, stderr, now);
  if (denial && (isBlank || (heard.began && !heard.endsInReply))) {
    // The work so far is in the stage, where it is checked like any other.
    return stage && !harmless ? { text, partial: denial.reason } : denial;
  }
  const finished = result ? isGoodResult(heard, plan) && !heard.interim : code === 0 && !heard.spokeJson;
  if (finished && (!isBlank || (stage && heard.began))) return { text, notices: noticesOf(heard, denial) };
  return explain(`${result?.error ?? ""}\n${stderr}`, result?.error, now);
}

/** Whether a result tells of a turn that ran to its end. */
export function isGoodResult({ result, endsInReply }: Heard, plan: Plan): boolean {
  if (!result || result.finished_reason) return false;
  // A resumed turn repeats the error of an earlier one, so its own steps decide.
  const isStale = plan.conversation !== undefined && result.status === "ERROR" && endsInReply;
  return (
    result.status === "SUCCESS" ||
    (isStale && !TIMED_OUT.test(result.error) && result.error !== "interrupted")
  );
}

/** The error for what agy said: a known one, or else the one that it `stated` as the turn's. */
export function explain(said: string, stated: string | undefined, now: Date): GravlockError | undefined {
  const known = recognize(stated ?? "", now);
  // stderr has more to say about a wrong model, and is all there is when the result is silent.
  if (known && known.code !== "unknown_model") return known;
  const unknown = stated ? new GravlockError("backend_failed", quoting(stated), TRY_AGAIN) : undefined;
  return recognize(said, now) ?? unknown;
}

/** The failures that come with text and look like success. */
function cutShortBy(heard: Heard, stderr: string, now: Date): GravlockError | undefined {
  const printed = heard.spokeJson ? undefined : failureIn(heard.plain);
  if (printed) {
    heard.plain = printed.rest;
    return explain(printed.line, printed.line, now);
  }
  // From 1.1.28 to 1.4.10, a line on stderr is all that tells of a timeout.
  if (TIMED_OUT.test(stderr)) return recognize(stderr, now);
  return heard.result?.finished_reason === "print_timeout" ? timedOut() : undefined;
}

function failureIn(plain: string): { line: string; rest: string } | undefined {
  const [first] = FAILED_FIRST_LINE.exec(plain) ?? [];
  if (first) return { line: first, rest: plain.slice(first.length) };
  const text = plain.trimEnd();
  const at = text.lastIndexOf("\n") + 1;
  return FAILED_LAST_LINE.test(text.slice(at))
    ? { line: text.slice(at), rest: text.slice(0, at) }
    : undefined;
}

function denialOf({ result }: Heard, stderr: string, now: Date): GravlockError | undefined {
  const told = stderr.includes("auto-denied") ? recognize(stderr, now) : undefined;
  const actions = result?.denied_actions.map(({ action }) => action) ?? [];
  return told ?? (actions.length > 0 ? softDenial(actions) : undefined);
}

function noticesOf({ result }: Heard, denial: GravlockError | undefined): string[] {
  const actions = result?.denied_actions.map(({ action }) => action).join(", ") || "a tool";
  return [
    ...(denial ? [`agy was refused permission for ${actions}, and answered without it.`] : []),
    ...(result?.error
      ? [`agy finished this turn but repeated an earlier error: ${excerpt(result.error, 300)}`]
      : []),
  ];
}
