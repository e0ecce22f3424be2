import { z } from "zod";
import type { OutputLine } from "../system/output.ts";
import { type JsonRecord, jsonRecords } from "./agy-json.ts";

const text = z.string().catch("");
const tokens = z.number().nonnegative().catch(0);

const usage = z
  .object({ input_tokens: tokens, cache_read_tokens: tokens, output_tokens: tokens })
  .transform((used) => ({
    input: used.input_tokens + used.cache_read_tokens,
    output: used.output_tokens,
    ...(used.cache_read_tokens > 0 && { cached: used.cache_read_tokens }),
  }))
  .optional()
  .catch(undefined);

const step = z.object({
  state: text,
  step_type: text,
  text_delta: text,
  tool_name: text,
  tool_info: z
    .object({ parameters: z.unknown().optional(), error: z.object({ message: text }).nullish() })
    .optional()
    .catch(undefined),
  usage,
});

const envelope = z.object({
  conversation_id: text,
  status: z.string().regex(/^[A-Z_]+$/),
  response: text,
  error: text,
  finished_reason: text,
  denied_actions: z.array(z.object({ action: text })).catch([]),
  /** Of the whole conversation, not of this turn. */
  usage,
});

export type AgyStep = z.infer<typeof step>;
export type AgyEnvelope = z.infer<typeof envelope>;

export type AgyEvent =
  | { type: "init"; conversation: string }
  | { type: "step"; step: AgyStep }
  | { type: "result"; result: AgyEnvelope }
  /** An event that is damaged, or that a newer build brought. */
  | { type: "unknown" }
  /** Not agy's JSON at all: a banner, or an answer in plain text. */
  | { type: "text"; text: string }
  /** The one before was over the limit, and only its start was kept. */
  | { type: "cut" };

const event = z.union([
  z
    .object({ event: z.literal("init"), conversation_id: text })
    .transform((init): AgyEvent => ({ type: "init", conversation: init.conversation_id })),
  z
    .object({ event: z.literal("step_update"), step_update: step })
    .transform((update): AgyEvent => ({ type: "step", step: update.step_update })),
  z
    .object({ event: z.literal("result"), result: envelope })
    .transform(({ result }): AgyEvent => ({ type: "result", result })),
  // With `status` alone it could be an answer that happens to be JSON.
  z
    .union([
      z.looseObject({ conversation_id: z.string() }),
      z.looseObject({ response: z.string() }),
      z.looseObject({ error: z.string() }),
    ])
    .pipe(envelope)
    .transform((result): AgyEvent => ({ type: "result", result })),
]);

/** Reads what `--output-format` json or stream-json prints, holding about `maxChars` of any one event. */
export async function* readAgyStream(
  lines: AsyncIterable<OutputLine>,
  maxChars: number,
): AsyncGenerator<AgyEvent> {
  for await (const record of jsonRecords(lines, maxChars)) {
    yield eventOf(record);
    if (record.cut) yield { type: "cut" };
  }
}

function eventOf({ value, raw }: JsonRecord): AgyEvent {
  const parsed = value === undefined ? undefined : event.safeParse(value).data;
  if (parsed) return parsed;
  return /^\{\s*"(event|conversation_id)"/.test(raw)
    ? { type: "unknown" }
    : { type: "text", text: `${raw}\n` };
}
