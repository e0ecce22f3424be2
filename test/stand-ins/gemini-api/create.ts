import { isDeepStrictEqual } from "node:util";
import { bytesAt } from "./files.ts";
import { type Context, Interaction } from "./interaction.ts";
import { invalid, notFound, Refusal, refusalFor } from "./refusals.ts";
import { BUILT_INS } from "./sandbox.ts";
import { HOP_TOKENS, type Json, newId, type Service, WINDOW_TOKENS } from "./service.ts";

const LEVELS: [models: RegExp, levels: string[]][] = [
  [/hydrogen|neon/, ["low", "medium", "high", "xhigh"]],
  [/flash-lite/, ["minimal", "low", "medium", "high"]],
  [/./, ["low", "medium", "high"]],
];

/** Checks a create request as Google does, and gives the interaction that it starts. */
export function accept(service: Service, body: Json): { interaction: Interaction; continued?: Interaction } {
  if (!body.agent === !body.model) throw invalid("Give either a model or an agent.");
  if (body.model?.startsWith("antigravity")) throw invalid(`'${body.model}' is an agent.`);
  if (body.background && body.store === false) throw invalid("A background interaction must be stored.");
  const previous = service.interactions.get(body.previous_interaction_id);
  if (body.previous_interaction_id && !previous) throw notFound("Requested entity");
  if (previous?.running) throw invalid("The previous interaction is still in progress.");
  const continued = body.continuation_token ? continuedBy(service, body) : undefined;
  if (!continued && previous && ["incomplete", "requires_continuation"].includes(previous.status)) {
    throw invalid(`Cannot add to an interaction whose status is ${previous.status}.`);
  }
  const steps = stepsOf(body.input);
  if (body.agent) checkAgent(service, body, steps);
  checkResults([...(previous?.steps ?? []), ...steps], steps);
  const interaction = new Interaction(
    newId(service, "v1"),
    body,
    contextOf(service, steps, previous?.context),
    service.options,
  );
  interaction.earlierTokens = previous?.inputTokens ?? 0;
  checkGeneration(interaction);
  if (body.store !== false) service.interactions.set(interaction.id, interaction);
  return { interaction, continued };
}

function continuedBy(service: Service, body: Json): Interaction {
  const cut = service.unfinished.get(body.continuation_token);
  const same = (field: string) => isDeepStrictEqual(body[field], cut?.body[field]);
  const isTied =
    body.store === false ? same("input") : !body.input && body.previous_interaction_id === cut?.id;
  if (!cut || !isTied || !["model", "system_instruction", "tools"].every(same)) {
    throw invalid("The continuation token does not fit this request.");
  }
  const budgetOf = ({ generation_config }: Json) => generation_config?.max_output_tokens ?? HOP_TOKENS;
  if (cut.status === "incomplete" && budgetOf(body) <= budgetOf(cut.body)) {
    throw invalid("The output budget is spent.");
  }
  return cut;
}

function checkGeneration({ body, inputTokens }: Interaction): void {
  const { max_output_tokens: budget, thinking_level: level } = body.generation_config ?? {};
  if (body.agent && budget) throw invalid("An agent takes no max_output_tokens.");
  const format = body.response_format;
  if (format?.schema && (format.type !== "text" || format.mime_type !== "application/json")) {
    throw invalid("A schema needs the type text and the MIME type application/json.");
  }
  if (!body.model) return;
  if (/-(minimal|low|medium|x?high)$/.test(body.model)) throw refusalFor("unknown-model", body.model);
  const most = body.model.startsWith("gemini-3") ? HOP_TOKENS : WINDOW_TOKENS - inputTokens;
  if (budget < 1 || budget > Math.max(most, HOP_TOKENS)) throw invalid("max_output_tokens is out of range.");
  if (level && !LEVELS.find(([models]) => models.test(body.model))?.[1].includes(level)) {
    throw invalid(`The model has no thinking level '${level}'.`);
  }
}

/** Input is a string, content blocks or steps. */
function stepsOf(input: string | Json | Json[] = []): Json[] {
  const items = typeof input === "string" ? [{ type: "text", text: input }] : [input].flat();
  const isContent = items.some((item) => ["text", "image", "document"].includes(item.type));
  return isContent ? [{ type: "user_input", content: items }] : items;
}

function checkAgent(service: Service, body: Json, steps: Json[]): void {
  if (!body.environment) throw invalid("An agent needs an environment.");
  if (body.environment === "remote" || typeof body.environment === "object") {
    service.environments.set(newId(service, "env"), new Map());
  } else if (!service.environments.has(body.environment)) throw notFound("The environment");
  if (body.tools?.some((tool: Json) => BUILT_INS.includes(tool.name))) {
    throw new Refusal(500, "api_error", "Unknown Error");
  }
  if (steps.some((step) => step.type === "function_call")) {
    throw invalid("Cannot specify tool calls outside of Turn items");
  }
  if (steps.some((step) => step.content?.some((block: Json) => block.type === "document"))) {
    throw invalid("An agent takes text and images only.");
  }
}

function checkResults(all: Json[], sent: Json[]): void {
  const calls = all.filter((step) => step.type === "function_call");
  for (const { call_id, name } of sent.filter((step) => step.type === "function_result")) {
    if (!calls.some((call) => call.id === call_id && call.name === name))
      throw invalid(`No call ${call_id}.`);
  }
  const resent = sent.some((step) => step.type === "function_call");
  if (resent && !sent.some((step) => step.type === "thought" && step.signature)) {
    throw invalid("A function call is missing its thought signature.");
  }
}

function mediaOf(service: Service, { type, mime_type: mimeType, data, uri }: Json): Context["media"][number] {
  if (!mimeType.startsWith(type === "document" ? "application/" : `${type}/`))
    throw invalid(`A block of type ${type} cannot hold ${mimeType}.`);
  return { mimeType, bytes: uri ? bytesAt(service, uri) : Buffer.from(data, "base64") };
}

function contextOf(service: Service, steps: Json[], before?: Context): Context {
  let context: Context = before ? { ...before } : { text: "", history: [], media: [], results: [] };
  for (const step of steps) {
    if (step.type === "user_input") {
      const blocks: Json[] = step.content;
      context = {
        text: blocks.map((block) => block.text ?? "").join(""),
        history: context.text ? [...context.history, context.text] : [],
        media: blocks.filter((block) => block.data || block.uri).map((block) => mediaOf(service, block)),
        results: [],
      };
    } else if (step.type === "function_result") {
      const output = typeof step.result === "string" ? step.result : JSON.stringify(step.result);
      context.results = [...context.results, { name: step.name, output, isError: step.is_error === true }];
    }
  }
  return context;
}
