import { z } from "zod";
import type { ToolCall } from "../core/actions.ts";
import { parseJson } from "./json.ts";

/** A tool call that has had its result. */
interface SettledCall {
  call: Required<ToolCall>;
  error: string | undefined;
}

export interface SessionRecord {
  /** In the order in which they settled. */
  calls: SettledCall[];
  /** Of the model's latest message, thinking included. */
  lastOutputTokens: number;
}

const partsSchema = z
  .array(
    z.object({
      functionResponse: z
        .object({ id: z.string(), response: z.object({ error: z.string().optional() }) })
        .optional()
        .catch(undefined),
    }),
  )
  .catch([]);

const messageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("user"), content: partsSchema }),
  z.object({
    type: z.literal("gemini"),
    tokens: z.object({ output: z.number(), thoughts: z.number().catch(0) }).catch({ output: 0, thoughts: 0 }),
    toolCalls: z
      .array(z.object({ id: z.string(), name: z.string(), args: z.unknown(), result: partsSchema }))
      .catch([]),
  }),
]);

/**
 * Reads the JSON Lines file in which Gemini CLI keeps a session. A message is written again each time it
 * changes. Bookkeeping lines are passed over, and so is a last line that is still being written.
 */
export async function readSessionRecord(lines: AsyncIterable<{ text: string }>): Promise<SessionRecord> {
  const asked = new Map<string, Required<ToolCall>>();
  const settled = new Map<string, SettledCall>();
  const settle = (parts: z.infer<typeof partsSchema>) => {
    for (const { functionResponse } of parts) {
      const call = functionResponse && asked.get(functionResponse.id);
      if (call) settled.set(call.id, { call, error: functionResponse.response.error });
    }
  };
  let lastOutputTokens = 0;
  for await (const { text } of lines) {
    const message = messageSchema.safeParse(parseJson(text)).data;
    if (message?.type === "user") settle(message.content);
    if (message?.type !== "gemini") continue;
    lastOutputTokens = message.tokens.output + message.tokens.thoughts;
    for (const { id, name, args, result } of message.toolCalls) {
      asked.set(id, { id, name, args });
      settle(result);
    }
  }
  return { calls: [...settled.values()], lastOutputTokens };
}
