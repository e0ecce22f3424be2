import { z } from "zod";
import type { ToolCall } from "../core/actions.ts";
import { parseJson } from "./json.ts";

/** transcript_full.jsonl is whole and typed. transcript.jsonl cuts long values, and JSON-encodes each argument. */
export type AgyTranscriptFormat = "transcript_full" | "transcript";

/** One step of a conversation, from any of agy's records. */
export interface AgyRecordedStep {
  index: number;
  kind: "user" | "reply" | "error" | "tool-result" | "other";
  done: boolean;
  /** To the second, in epoch milliseconds. */
  createdAt: number | undefined;
  text: string;
  /** Part of `text` was left out of the record. */
  cut: boolean;
  calls: AgyRecordedCall[];
}

interface AgyRecordedCall extends ToolCall {
  args: Record<string, unknown>;
  /** The arguments whose values were cut. Such a call must not be performed. */
  truncated: string[];
}

const KINDS = new Map<string, AgyRecordedStep["kind"]>([
  ["USER_INPUT", "user"],
  ["PLANNER_RESPONSE", "reply"],
  ["ERROR_MESSAGE", "error"],
  ["CHECKPOINT", "other"],
  ["SYSTEM_MESSAGE", "other"],
]);

const TRUNCATION = /<truncated \d+ bytes>/;

const call = z.object({ name: z.string(), args: z.record(z.string(), z.unknown()).nullish() });

const line = z.object({
  step_index: z.number(),
  type: z.string(),
  source: z.string().catch(""),
  status: z.string().catch(""),
  created_at: z.string().catch(""),
  content: z.string().catch(""),
  error: z.string().catch(""),
  tool_calls: z.array(call).nullish(),
  truncated_fields: z.array(z.string()).catch([]),
});

/** Reads one parsed line of a transcript, or gives `undefined` if it is not a step. */
export function readAgyTranscriptStep(
  value: unknown,
  format: AgyTranscriptFormat,
): AgyRecordedStep | undefined {
  const step = line.safeParse(value).data;
  if (!step) return undefined;
  const kind = KINDS.get(step.type) ?? (step.source === "MODEL" ? "tool-result" : "other");
  const isAbridged = format === "transcript";
  return {
    index: step.step_index,
    kind,
    done: step.status === "DONE",
    createdAt: Date.parse(step.created_at) || undefined,
    text: step.error || step.content,
    cut: step.truncated_fields.includes("content") || (isAbridged && TRUNCATION.test(step.content)),
    calls: (step.tool_calls ?? []).map(({ name, args }) =>
      isAbridged ? decoded(name, args ?? {}) : { name, args: args ?? {}, truncated: [] },
    ),
  };
}

function decoded(name: string, encoded: Record<string, unknown>): AgyRecordedCall {
  const truncated: string[] = [];
  const args = Object.entries(encoded).map(([field, raw]) => {
    if (typeof raw !== "string") return [field, raw];
    const value = parseJson(raw);
    // A cut leaves its mark, or else an encoded value that no longer closes.
    if (TRUNCATION.test(raw) || (value === undefined && /^["[{]/.test(raw))) truncated.push(field);
    return [field, value === undefined ? raw : value];
  });
  return { name, args: Object.fromEntries(args), truncated };
}
