import { MAX_ANSWER_CHARS } from "../../core/limits.ts";
import type { AgyRecordedStep } from "../../formats/agy-transcript.ts";
import { cutAtLimit, startOf } from "../answer-text.ts";
import { type Answer, explain, type Verdict } from "./judge.ts";

/** What agy's records of a turn make of it. A whole answer from any of them beats a cut one. */
export function recover(turns: readonly AgyRecordedStep[][], now: Date): Verdict {
  let cut: Answer | undefined;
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

function answerOf(replies: readonly AgyRecordedStep[]): Answer {
  const text = replies.map((reply) => reply.text).join("\n");
  const notices = ["agy did not print its answer, so it was read from agy's record of the conversation."];
  if (text.length > MAX_ANSWER_CHARS)
    return { text: startOf(text, MAX_ANSWER_CHARS), partial: cutAtLimit(), notices };
  const partial = replies.some((reply) => reply.cut)
    ? "agy's record leaves out part of the answer."
    : undefined;
  return { text, partial, notices };
}
