import { z } from "zod";
import { parseJson } from "./json.ts";

const problem = z.object({ message: z.string() });
const tokens = z.object({ input_tokens: z.number(), output_tokens: z.number() });

const eventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("init"), session_id: z.string() }),
  z.object({ type: z.literal("message"), role: z.string(), content: z.string() }),
  z.object({
    type: z.literal("tool_use"),
    tool_id: z.string(),
    tool_name: z.string(),
    parameters: z.unknown(),
  }),
  z.object({
    type: z.literal("tool_result"),
    tool_id: z.string(),
    status: z.string(),
    error: problem.optional(),
  }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({
    type: z.literal("result"),
    status: z.string(),
    error: problem.optional(),
    stats: tokens.extend({ models: z.record(z.string(), tokens).optional() }).optional(),
  }),
]);

export type GeminiEvent = z.infer<typeof eventSchema>;

/** One line of `gemini --output-format stream-json`, or `undefined` if it is no event that we know. */
export function parseGeminiEvent(line: string): GeminiEvent | undefined {
  return eventSchema.safeParse(parseJson(line)).data;
}
