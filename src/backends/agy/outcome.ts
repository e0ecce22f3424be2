import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { MAX_ANSWER_CHARS } from "../../core/limits.ts";
import type { Usage } from "../../core/runtime.ts";
import { excerpt } from "../../core/wording.ts";
import type { AgyRecordedStep } from "../../formats/agy-transcript.ts";
import { cutAtLimit, startOf } from "../answer-text.ts";
import type { Turn } from "../backend.ts";
import type { ExchangeResult } from "./exchange.ts";
import {
  explain,
  recognize,
  softDenial,
  TIMED_OUT,
  TRY_AGAIN,
  timedOut,
  unknownConversation,
} from "./failures.ts";
import type { AgyProcess, LaunchPlan } from "./launch.ts";
import { type AgyOutput, isGoodResult, reportCall } from "./output.ts";
import { type AgyLog, lastConversationIn, readLog, recordedTurns, type Watermark } from "./records.ts";

/** A process that has ended, and what it ran with. */
interface EndedAttempt extends ExchangeResult {
  agy: AgyProcess;
  plan: LaunchPlan;
  mark: Watermark;
  /** When it ended, from which a wait that agy names is counted. */
  now: Date;
}

export interface AgyAnswer {
  text: string;
  partial?: string;
  notices?: string[];
  conversation?: string;
  usage?: Usage;
}

/** `unexplained` when nothing says what went wrong, so that another channel may do better. */
export type AttemptOutcome = AgyAnswer | { unexplained: GravlockError };

/** `undefined` when the run gave neither an answer nor a reason. */
type AnswerOrFailure = AgyAnswer | GravlockError | undefined;

// Builds before 1.1.1 print these where the answer should be, and exit 0.
const FAILED_FIRST_LINE = /^Authentication required\. Please visit.*/;
const FAILED_LAST_LINE = /^Error: (?:time(?:d )?out waiting for response|authentication .*)$/;

/** Finds what came of an attempt: from what agy printed, then its log, then its records. Throws a known failure. */
export async function outcomeOf(attempt: EndedAttempt, turn: Turn, host: Host): Promise<AttemptOutcome> {
  const { agy, plan, output } = attempt;
  const fail = (error: GravlockError) => (output.text ? error.with({ partialText: output.text }) : error);
  // What such a build prints holds the earlier answers too, with nothing to tell where they end.
  if (plan.conversation && !plan.build.has("printsOnlyThisTurn")) output.plain = "";
  const printed = readPrinted(attempt);
  const log = printed && output.printedJson ? {} : await readLog(agy.files.log);
  const conversation = await conversationOf(attempt, log, turn, host);
  const turns =
    conversation && (!printed || hasUnseenCalls(attempt))
      ? await recordedTurns(conversation, attempt.mark, host)
      : [];
  if (hasUnseenCalls(attempt)) {
    for (const call of turns[0]?.flatMap(({ calls }) => calls) ?? []) await reportCall(turn.access, call);
  }
  if (turn.signal.aborted) throw fail(toGravlockError(turn.signal.reason));

  const found = recover(attempt, printed, log, turns);
  if (found instanceof GravlockError) throw fail(found);
  if (!found) return { unexplained: fail(unexplained(attempt, log)) };
  // A result counts the tokens of the whole conversation.
  const usage = output.usage ?? (plan.conversation ? undefined : output.result?.usage);
  return { ...found, conversation, usage };
}

async function conversationOf(
  attempt: EndedAttempt,
  log: AgyLog,
  turn: Turn,
  host: Host,
): Promise<string | undefined> {
  const { agy, plan, output, stderr } = attempt;
  const id = output.conversation ?? log.conversation ?? (await lastConversationIn(agy.cwd, host));
  const isAnother = id
    ? id !== plan.conversation
    : /conversation ".*" not found/.test(stderr + output.plain.slice(0, 200));
  if (plan.conversation && isAnother) throw unknownConversation(plan.conversation);
  if (id && !(output.began && output.conversation)) turn.onEvent({ type: "conversation", id });
  return id ?? plan.conversation;
}

function hasUnseenCalls({ plan, output }: EndedAttempt): boolean {
  return plan.restraint.stage !== undefined && !output.began;
}

/** What the log and the records add, where the printed result is missing or cannot be trusted. */
function recover(
  { plan, output, now }: EndedAttempt,
  printed: AnswerOrFailure,
  { failure }: AgyLog,
  turns: AgyRecordedStep[][],
): AnswerOrFailure {
  if (printed && (plan.build.has("reportsErrors") || !failure)) return printed;
  if (failure) return explain(failure, failure, now);
  // A turn that agy itself calls unfinished, or that was not sent in full, is not made good by a record.
  const { status = "SUCCESS", finished_reason = "" } = output.result ?? {};
  const isUnfinished = output.interim || finished_reason || status !== "SUCCESS";
  return isUnfinished ? undefined : readRecorded(turns, now);
}

/** What the printed output amounts to. The exit code says little: agy exits 0 after many failures. */
function readPrinted(attempt: EndedAttempt): AnswerOrFailure {
  const { plan, output, exit, stderr, now } = attempt;
  const { result, text } = output;
  if (output.overflowed && (result?.status ?? "SUCCESS") === "SUCCESS")
    return { text, partial: cutAtLimit() };
  const cutShort = cutShortBy(attempt);
  if (cutShort) return cutShort;
  const isBlank = text.trim() === "";
  const { stage, harmless } = plan.restraint;
  const denial = denialOf(attempt);
  if (denial && (isBlank || (output.began && !output.endsInReply))) {
    // The work so far is in the stage, where it is checked like any other.
    return stage && !harmless ? { text, partial: denial.reason } : denial;
  }
  const finished = result
    ? isGoodResult(output, plan) && !output.interim
    : exit.code === 0 && !output.printedJson;
  if (finished && (!isBlank || (stage && output.began))) return { text, notices: noticesOf(output, denial) };
  return explain(`${result?.error ?? ""}\n${stderr}`, result?.error, now);
}

/** The failures that come with text and look like success. */
function cutShortBy({ output, stderr, now }: EndedAttempt): GravlockError | undefined {
  const printed = output.printedJson ? undefined : failureIn(output.plain);
  if (printed) {
    output.plain = printed.rest;
    return explain(printed.line, printed.line, now);
  }
  // From 1.1.28 to 1.4.10, a line on stderr is all that tells of a timeout.
  if (TIMED_OUT.test(stderr)) return recognize(stderr, now);
  return output.result?.finished_reason === "print_timeout" ? timedOut() : undefined;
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

function denialOf({ output: { result }, stderr, now }: EndedAttempt): GravlockError | undefined {
  const told = stderr.includes("auto-denied") ? recognize(stderr, now) : undefined;
  const actions = result?.denied_actions.map(({ action }) => action) ?? [];
  return told ?? (actions.length > 0 ? softDenial(actions) : undefined);
}

function noticesOf({ result }: AgyOutput, denial: GravlockError | undefined): string[] {
  const actions = result?.denied_actions.map(({ action }) => action).join(", ") || "a tool";
  return [
    ...(denial ? [`agy was refused permission for ${actions}, and answered without it.`] : []),
    ...(result?.error
      ? [`agy finished this turn but repeated an earlier error: ${excerpt(result.error, 300)}`]
      : []),
  ];
}

/** What agy's records of a turn make of it. A whole answer from any of them beats a cut one. */
function readRecorded(turns: readonly AgyRecordedStep[][], now: Date): AnswerOrFailure {
  let cut: AgyAnswer | undefined;
  for (const steps of turns) {
    const last = steps.findLast(({ kind }) => kind !== "other");
    if (last?.kind === "error")
      return explain(last.text, last.text || "It recorded an error, with no text.", now);
    // A reply that calls a tool is narration, and one still running is half an answer.
    if (last?.kind !== "reply" || !last.done || last.calls.length > 0 || last.text.trim() === "") continue;
    const answer = answerOf(steps.filter(({ kind, done, text }) => kind === "reply" && done && text !== ""));
    if (!answer.partial) return answer;
    cut ??= answer;
  }
  return cut;
}

function answerOf(replies: readonly AgyRecordedStep[]): AgyAnswer {
  const text = replies.map((reply) => reply.text).join("\n");
  const notices = ["agy did not print its answer, so it was read from agy's record of the conversation."];
  if (text.length > MAX_ANSWER_CHARS)
    return { text: startOf(text, MAX_ANSWER_CHARS), partial: cutAtLimit(), notices };
  const partial = replies.some((reply) => reply.cut)
    ? "agy's record leaves out part of the answer."
    : undefined;
  return { text, partial, notices };
}

// Each reason starts in gemini-mcp-tool's form, which scripts look for.
function unexplained({ plan, output, exit, stderr }: EndedAttempt, { complaint }: AgyLog): GravlockError {
  const said = excerpt(stderr) || excerpt(complaint ?? "");
  const status = output.result?.finished_reason || output.result?.status;
  const remedy = plan.build.formats.length
    ? TRY_AGAIN
    : "Update agy. Early builds print nothing into a pipe; on macOS and Linux, AGY_MCP_PTY=1 gives them a terminal.";
  if (exit.code) {
    const reason = `Command failed with exit code ${exit.code}: ${said || `Unknown error${status ? ` (status ${status})` : ""}.`}`;
    return new GravlockError("backend_failed", reason, remedy);
  }
  const isEmpty = exit.code === 0 && !output.interim && output.text.trim() === "";
  const what = isEmpty ? "produced no output" : "did not finish its answer";
  const ending = [exit.signal ?? "exit code 0", status && `status ${status}`].filter(Boolean).join(", ");
  const reason = `agy ${what} (${ending}).${said && ` It said:\n${said}`}`;
  return new GravlockError(isEmpty ? "empty_answer" : "backend_failed", reason, remedy);
}
