import { z } from "zod";
import type { ToolCall } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import type { Usage } from "../core/runtime.ts";
import { describeIssues } from "../core/wording.ts";
import { parseJson } from "./json.ts";

/** An error in Google's words. */
export type ApiProblem = z.infer<typeof problemSchema>;

/** One request to the Interactions API and all that came of it. */
export interface Interaction {
  /** Absent when Google was told to store nothing. */
  id?: string;
  /** The set is open. */
  status?: string;
  agent?: string;
  model?: string;
  steps: InteractionStep[];
  usage?: Usage;
  /** The part of `usage.input` that Google had cached. */
  cachedTokens?: number;
  /** The interaction that it goes on from. */
  previous?: string;
  continuationToken?: string;
  problem?: ApiProblem;
}

/** Fields that are not named here are kept, since a step may have to be sent back as it came. */
export type InteractionStep = z.infer<typeof stepSchema>;

export interface InteractionCall {
  call: ToolCall;
  /** Whether its result is among the steps, which means that it has been run. */
  answered: boolean;
  /** False for a search, code or a URL: Google runs those itself, and never waits for a result. */
  isFunction: boolean;
  /** The result, if that was an error. */
  error: string | undefined;
}

const detailSchema = z.object({
  reason: z.string().optional(),
  retryDelay: z.string().optional(),
  violations: z.array(z.object({ quotaId: z.string().optional() })).optional(),
});

/** The Interactions API has a word for `code`. Google's front end has a number, a `status` and `details`. */
export const problemSchema = z.object({
  code: z.union([z.string(), z.number()]).nullish(),
  status: z.string().nullish(),
  message: z.string().nullish(),
  details: z.array(detailSchema.catch({})).optional().catch(undefined),
});

const bodySchema = z.object({ error: problemSchema });

/** Google writes a field that has no value as null, as "" or not at all. */
export const wordSchema = z
  .string()
  .nullish()
  .transform((word) => word || undefined);

export const stepSchema = z.looseObject({
  type: z.string(),
  id: z.string().nullish(),
  name: z.string().nullish(),
  call_id: z.string().nullish(),
  is_error: z.boolean().nullish(),
  content: z.array(z.looseObject({ type: z.string().optional(), text: z.string().nullish() })).nullish(),
  error: problemSchema.nullish(),
});

// 64-bit counts may come as strings.
const tokens = z.coerce.number().nonnegative().catch(0);

export const interactionSchema = z
  .object({
    id: wordSchema,
    status: wordSchema,
    agent: wordSchema,
    model: wordSchema,
    steps: z.array(stepSchema).nullish(),
    usage: z
      .object({
        total_input_tokens: tokens,
        total_cached_tokens: tokens,
        total_tool_use_tokens: tokens,
        total_output_tokens: tokens,
        total_thought_tokens: tokens,
        grounding_tool_count: z.array(z.object({ type: wordSchema, count: tokens })).catch([]),
      })
      .nullish(),
    previous_interaction_id: wordSchema,
    continuation_token: wordSchema,
    errors: z.array(problemSchema).nullish(),
  })
  .transform(
    ({ steps, usage, previous_interaction_id, continuation_token, errors, ...names }): Interaction => ({
      ...names,
      steps: steps ?? [],
      usage: usage
        ? {
            input: usage.total_input_tokens + usage.total_tool_use_tokens,
            output: usage.total_output_tokens + usage.total_thought_tokens,
            ...searchesIn(usage.grounding_tool_count),
          }
        : undefined,
      cachedTokens: usage?.total_cached_tokens || undefined,
      previous: previous_interaction_id,
      continuationToken: continuation_token,
      problem: errors?.[0],
    }),
  );

/** Reads the parsed JSON of an Interaction. Throws `bad_reply` if it is not one. */
export function readInteraction(json: unknown): Interaction {
  const interaction = parseWire(interactionSchema, json, "interaction");
  if (interaction.status || interaction.steps.length > 0) return interaction;
  throw unreadable("interaction", "it has neither a status nor steps");
}

/** The problem in the body of a failed request. A body in no known shape, such as a proxy's page, is the message. */
export function readProblem(body: string): ApiProblem {
  // The error of a streaming request may come as a server-sent event, or from the front end in an array.
  const data = body.match(/(?<=^data:).*/gm)?.join("\n");
  const [json] = [parseJson(data ?? body)].flat();
  return bodySchema.safeParse(json).data?.error ?? { message: body };
}

/** Every tool call, in order. A built-in step such as `code_execution_call` is named `code_execution`. */
export function callsOf(steps: readonly InteractionStep[]): InteractionCall[] {
  const results = new Map(steps.filter(isResult).map((step) => [step.call_id, step]));
  return steps.filter(isCall).map((step) => {
    const result = step.id ? results.get(step.id) : undefined;
    return {
      call: { id: step.id ?? undefined, name: toolNameOf(step), args: step.arguments ?? {} },
      answered: result !== undefined,
      isFunction: step.type === "function_call",
      error: result?.is_error ? wordsOf(result.result) : undefined,
    };
  });
}

/** What was said after the last tool call. Anything before that is narration. */
export function answerOf(steps: readonly InteractionStep[]): string {
  return answerSteps(steps).map(textOf).join("");
}

export function answerSteps(steps: readonly InteractionStep[]): InteractionStep[] {
  return steps.slice(steps.findLastIndex((step) => isCall(step) || step.type === "user_input") + 1);
}

export function textOf(step: InteractionStep): string {
  if (step.type !== "model_output") return "";
  return (step.content ?? []).map((block) => block.text ?? "").join("");
}

export function isCall(step: InteractionStep): boolean {
  return step.type.endsWith("_call");
}

export function toolNameOf(step: InteractionStep): string {
  return step.name ?? step.type.replace(/_call$/, "");
}

export function parseWire<T>(schema: z.ZodType<T>, json: unknown, what: string): T {
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  throw unreadable(what, describeIssues(parsed.error));
}

export function unreadable(what: string, why: string): GravlockError {
  const remedy = "Check that it comes from the Gemini Interactions API; if it does, update gravlock.";
  return new GravlockError("bad_reply", `The ${what} cannot be read (${why}).`, remedy);
}

function searchesIn(counts: readonly { type?: string; count: number }[]): Pick<Usage, "searches"> {
  const searches = counts.reduce((sum, { type, count }) => sum + (type === "google_search" ? count : 0), 0);
  return searches > 0 ? { searches } : {};
}

function isResult(step: InteractionStep): boolean {
  return step.type.endsWith("_result");
}

function wordsOf(result: unknown): string {
  return typeof result === "string" ? result : JSON.stringify(result ?? "failed");
}
