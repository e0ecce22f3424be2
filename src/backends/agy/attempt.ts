import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Usage } from "../../core/runtime.ts";
import { excerpt } from "../../core/wording.ts";
import type { AgyRecordedStep } from "../../formats/agy-transcript.ts";
import type { Turn } from "../backend.ts";
import type { Exchange } from "./exchange.ts";
import { TRY_AGAIN, unknownConversation } from "./failures.ts";
import { type Answer, explain, judge, type Verdict } from "./judge.ts";
import type { AgyProcess, Plan } from "./launch.ts";
import { type Logged, readLog } from "./log.ts";
import { lastConversationIn, recordedTurns, type Watermark } from "./records.ts";
import { recover } from "./recover.ts";
import { reportCall } from "./tool-calls.ts";

/** A process that has ended, and what it ran with. */
export interface Attempt extends Exchange {
  agy: AgyProcess;
  plan: Plan;
  mark: Watermark;
}

export interface Answered {
  answer: Answer;
  conversation: string | undefined;
  usage: Usage | undefined;
}

export type Outcome =
  | Answered
  /** Nothing says what went wrong, so another channel may do better. */
  | { unexplained: GravlockError };

/** Finds what came of an attempt: from what agy printed, then its log, then its records. Throws a known failure. */
export async function outcomeOf(attempt: Attempt, turn: Turn, host: Host): Promise<Outcome> {
  const { agy, plan, heard, exit, stderr } = attempt;
  const fail = (error: GravlockError) => (heard.text ? error.with({ partialText: heard.text }) : error);
  // What such a build prints holds the earlier answers too, with nothing to tell where they end.
  if (plan.conversation && !plan.build.has("printsOnlyThisTurn")) heard.plain = "";
  const printed = judge(heard, exit.code, stderr, plan, host.now());
  const logged = printed && heard.spokeJson ? {} : await readLog(agy.files.log);
  const conversation = await conversationOf(attempt, logged, turn, host);
  const turns =
    conversation && (!printed || hasUnseenCalls(attempt))
      ? await recordedTurns(conversation, attempt.mark, host)
      : [];
  if (hasUnseenCalls(attempt)) {
    for (const call of turns[0]?.flatMap(({ calls }) => calls) ?? []) await reportCall(turn.access, call);
  }
  if (turn.signal.aborted) throw fail(toGravlockError(turn.signal.reason));

  const verdict = weigh(attempt, printed, logged, turns, host.now());
  if (verdict instanceof GravlockError) throw fail(verdict);
  if (!verdict) return { unexplained: fail(unexplained(attempt, logged.complaint)) };
  // A result counts the tokens of the whole conversation.
  return {
    answer: verdict,
    conversation,
    usage: heard.usage ?? (plan.conversation ? undefined : heard.result?.usage),
  };
}

async function conversationOf(
  attempt: Attempt,
  logged: Logged,
  turn: Turn,
  host: Host,
): Promise<string | undefined> {
  const { agy, plan, heard, stderr } = attempt;
  const id = heard.conversation ?? logged.conversation ?? (await lastConversationIn(agy.cwd, host));
  const isStranger = id
    ? id !== plan.conversation
    : /conversation ".*" not found/.test(stderr + heard.plain.slice(0, 200));
  if (plan.conversation && isStranger) throw unknownConversation(plan.conversation);
  if (id && !(heard.began && heard.conversation)) turn.onEvent({ type: "conversation", id });
  return id ?? plan.conversation;
}

function hasUnseenCalls({ plan, heard }: Attempt): boolean {
  return plan.restraint.stage !== undefined && !heard.began;
}

function weigh(
  { plan, heard }: Attempt,
  printed: Verdict,
  { failure }: Logged,
  turns: AgyRecordedStep[][],
  now: Date,
): Verdict {
  if (printed && (plan.build.has("reportsErrors") || !failure)) return printed;
  if (failure) return explain(failure, failure, now);
  // A turn that agy itself calls unfinished, or that was not sent in full, is not made good by a record.
  const { status = "SUCCESS", finished_reason = "" } = heard.result ?? {};
  const isUnfinished = heard.interim || finished_reason || status !== "SUCCESS";
  return isUnfinished ? undefined : recover(turns, now);
}

// Each reason starts in gemini-mcp-tool's form, which scripts look for.
function unexplained({ plan, heard, exit, stderr }: Attempt, complaint: string | undefined): GravlockError {
  const said = excerpt(stderr) || excerpt(complaint ?? "");
  const status = heard.result?.finished_reason || heard.result?.status;
  const remedy = plan.build.formats.length
    ? TRY_AGAIN
    : "Update agy. Early builds print nothing into a pipe; on macOS and Linux, AGY_MCP_PTY=1 gives them a terminal.";
  if (exit.code) {
    const reason = `Command failed with exit code ${exit.code}: ${said || `Unknown error${status ? ` (status ${status})` : ""}.`}`;
    return new GravlockError("backend_failed", reason, remedy);
  }
  const isEmpty = exit.code === 0 && !heard.interim && heard.text.trim() === "";
  const what = isEmpty ? "produced no output" : "did not finish its answer";
  const ending = [exit.signal ?? "exit code 0", status && `status ${status}`].filter(Boolean).join(", ");
  const reason = `agy ${what} (${ending}).${said && ` It said:\n${said}`}`;
  return new GravlockError(isEmpty ? "empty_answer" : "backend_failed", reason, remedy);
}
