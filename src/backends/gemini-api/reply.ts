import { GravlockError } from "../../core/errors.ts";
import type { Usage } from "../../core/runtime.ts";
import { excerpt } from "../../core/wording.ts";
import type { Interaction } from "../../formats/interaction.ts";
import { cutAtLimit } from "../answer-text.ts";
import type { Access, Reply } from "../backend.ts";

interface Ending {
  text: string;
  overflowed: boolean;
  /** Whether Google keeps the interaction. */
  stored: boolean;
  usage: Usage | undefined;
  access: Access;
}

const STOPPED_EARLY = new Map([
  [
    "incomplete",
    'Google ended the answer early: at "maxTokens", at the end of the model\'s window or by a content filter.',
  ],
  ["budget_exceeded", "The run used up its budget of tokens."],
  ["requires_continuation", 'The answer reached the limit on tokens ("maxTokens") or on continuations.'],
]);

/** What the last interaction of a turn amounts to. */
export function replyOf(last: Interaction, ending: Ending): Omit<Reply, "notices"> {
  const { text, usage, stored, access } = ending;
  if (last.status === "cancelled") {
    const remedy = "Start it again if you still need it.";
    throw new GravlockError(
      "backend_failed",
      "The run was cancelled at Google, and not by gravlock.",
      remedy,
    );
  }
  const partial = whyPartial(last, ending);
  if (text.trim() === "" && access.kind !== "edit") {
    const reason = ["The model gave no answer.", partial].filter(Boolean).join(" ");
    throw new GravlockError("empty_answer", reason, "Ask again in other words, or use another model.");
  }
  return {
    text,
    partial,
    model: last.agent ?? last.model,
    // Google refuses a message that follows an unfinished interaction.
    conversation: stored && last.status === "completed" ? last.id : undefined,
    interaction: last.id,
    usage,
    agentStatus: last.status ?? "unknown",
  };
}

function whyPartial({ status = "unknown", steps }: Interaction, ending: Ending): string | undefined {
  if (ending.overflowed) return cutAtLimit();
  if (status !== "completed") {
    return STOPPED_EARLY.get(status) ?? `Google left the run with the status "${excerpt(status, 80)}".`;
  }
  const error = steps.findLast((step) => step.type === "model_output")?.error;
  return error
    ? `The answer ended with an error: ${excerpt(error.message ?? "no reason was given")}`
    : undefined;
}
