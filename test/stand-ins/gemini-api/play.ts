import type { Failure } from "../model.ts";
import type { Interaction } from "./interaction.ts";
import { Refusal, refusalFor } from "./refusals.ts";
import { BUILT_INS, FILE_TOOLS, HOSTED_TOOLS, runBuiltIn } from "./sandbox.ts";
import { charsPerToken, HOP_TOKENS, type Json, newId, type Service } from "./service.ts";

const FRAGMENT_CHARS = 16;

/** Has the scripted model make its moves until the interaction stops. */
export async function play(
  service: Service,
  interaction: Interaction,
  continued?: Interaction,
): Promise<void> {
  const { body, context, signal } = interaction;
  if (continued?.rest) {
    interaction.answerChars = continued.answerChars;
    return speak(service, interaction, continued.rest);
  }
  const model = body.agent ?? body.model;
  while (interaction.running) {
    const request = { ...context, model, tools: toolsOf(body), signal };
    service.requests.push(request);
    const move = await service.model(request);
    if (!interaction.running) return;
    if (typeof move === "object" && "fail" in move) return fail(interaction, move, model);
    const signature = Buffer.from(newId(service, "thought")).toString("base64");
    interaction.add({ type: "thought" }, [{ type: "thought_signature", signature }], { signature });
    if (typeof move === "string" || !("call" in move)) return speak(service, interaction, move);
    interaction.say(move.say ?? "");
    interaction.stopSaying();
    call(service, interaction, move.call.name, move.call.args ?? {});
    // A script that never leaves the sandbox must not keep the server from hearing a cancel.
    await new Promise(setImmediate);
  }
}

function toolsOf({ agent, tools }: Json): string[] {
  const named = tools?.map((tool: Json) => tool.name ?? tool.type);
  return agent ? [...(named ?? HOSTED_TOOLS), ...FILE_TOOLS] : (named ?? []);
}

async function speak(service: Service, interaction: Interaction, answer: string | AsyncIterable<string>) {
  const { options } = service;
  const { agent, generation_config } = interaction.body;
  const hop = options.outputCap ?? HOP_TOKENS * charsPerToken(options);
  // One budget for all hops. Left out, it is one hop's worth.
  const budget = agent ? Infinity : generation_config?.max_output_tokens * charsPerToken(options) || hop;
  let room = Math.max(0, Math.min(hop, budget - interaction.answerChars));
  const pieces = chain(answer);
  for (let next = await pieces.next(); !next.done && interaction.running; next = await pieces.next()) {
    // The cap counts tokens, so it never splits a character.
    const cut = /[\udc00-\udfff]/.test(next.value.charAt(room)) ? room + 1 : room;
    interaction.say(next.value.slice(0, cut));
    if (next.value.length > cut) {
      interaction.rest = chain(next.value.slice(cut), pieces);
      service.unfinished.set(`after-${interaction.id}`, interaction);
      return interaction.finish(interaction.answerChars < budget ? "requires_continuation" : "incomplete");
    }
    room = Math.max(0, room - next.value.length);
  }
  interaction.cite();
  interaction.finish(service.options.finalStatus ?? "completed");
}

async function* chain(...parts: (string | AsyncIterable<string>)[]): AsyncGenerator<string> {
  for (const part of parts) yield* typeof part === "string" ? [part] : part;
}

function call(service: Service, interaction: Interaction, name: string, args: Json): void {
  const id = newId(service, "call");
  const { agent, environment } = interaction.body;
  const isWeb = !agent && HOSTED_TOOLS.includes(name) && toolsOf(interaction.body).includes(name);
  const kind = isWeb || (agent && HOSTED_TOOLS.includes(name)) ? name : "function";
  const type = `${kind}_call`;
  const whole = { arguments: args };
  if (kind === "function") interaction.add({ type, id, name, arguments: {} }, fragmentsOf(args), whole);
  else interaction.add({ type, id, arguments: {} }, [{ type, ...whole }], whole);
  if (isWeb) {
    const result = { type: `${name}_result`, result: webResultOf(service, args) };
    interaction.add({ type: result.type, call_id: id }, [result], result);
    const { context } = interaction;
    context.results = [...context.results, { name, output: JSON.stringify(result.result), isError: false }];
  } else if (agent && BUILT_INS.includes(name)) {
    const outcome = runBuiltIn(service.environments.get(environment) ?? new Map(), name, args);
    const result = { type: `${kind}_result`, ...outcome };
    interaction.add({ type: result.type, call_id: id }, [result], result);
    const { context } = interaction;
    context.results = [...context.results, { name, output: outcome.result, isError: outcome.is_error }];
  } else interaction.finish("requires_action");
}

/** A search gives its suggestions as HTML, and no list of hits. */
function webResultOf({ options }: Service, { queries, urls = [] }: Json): Json[] {
  if (queries) return [{ search_suggestions: `<div class="chip">${queries.join("</div><div>")}</div>` }];
  return urls.map((url: string) => ({ url, status: options.pages?.[url] ?? "success" }));
}

function fragmentsOf(args: unknown): Json[] {
  const json = JSON.stringify(args);
  const size = Math.max(FRAGMENT_CHARS, Math.ceil(json.length / 8));
  return Array.from({ length: Math.ceil(json.length / size) }, (_, at) => ({
    type: "arguments_delta",
    arguments: json.slice(at * size, (at + 1) * size),
  }));
}

function fail(interaction: Interaction, move: { say?: string; fail: Failure }, model: string): void {
  interaction.say(move.say ?? "");
  if (move.fail !== "broken-stream") interaction.fail(refusalFor(move.fail, model));
  else interaction.fail(new Refusal(500, "api_error", "The run ended early."), { broken: true });
}
