import type { ServerResponse } from "node:http";
import { accept } from "./create.ts";
import { readFile, upload } from "./files.ts";
import type { Interaction } from "./interaction.ts";
import { play } from "./play.ts";
import { notFound, Refusal, refusalFor, sendJson } from "./refusals.ts";
import { type Json, newId, type Received, type Service } from "./service.ts";

export async function route(service: Service, request: Received, response: ServerResponse): Promise<void> {
  const path = admit(service, request);
  if (request.method === "POST" && path === "/upload/v1beta/files") return upload(service, request, response);
  const [, kind, id = "", verb = ""] = /^\/v1beta\/(\w+)(?:\/([\w-]+)(\/cancel)?)?$/.exec(path) ?? [];
  const stored = () => service.interactions.get(id) ?? raise(notFound("Requested entity"));
  switch (`${request.method} /${kind}${id && "/id"}${verb}`) {
    case "POST /interactions":
      return create(service, request.body, response);
    case "GET /interactions/id":
      return read(service, stored(), request.query, response);
    case "POST /interactions/id/cancel":
      stored().cancel();
      return sendJson(response, stored());
    case "DELETE /interactions/id":
      service.interactions.delete(stored().id);
      return sendJson(response, {});
    case "POST /environments": {
      const created = newId(service, "env");
      service.environments.set(created, new Map());
      return sendJson(response, { id: created, status: "active" });
    }
    case "DELETE /environments/id":
      return service.environments.delete(id) ? sendJson(response, {}) : raise(notFound("The environment"));
    case "GET /files/id":
      return sendJson(response, readFile(service, `files/${id}`));
    case "DELETE /files/id":
      return service.files.delete(`files/${id}`) ? sendJson(response, {}) : raise(notFound("The file"));
    default:
      throw notFound(request.path);
  }
}

/** Checks the credentials, and gives the path as the Gemini API spells it. */
function admit({ key, options: { vertex } }: Service, { path, headers }: Received): string {
  if (!vertex) return headers["x-goog-api-key"] === key ? path : raise(refusalFor("bad-key", ""));
  if (headers.authorization !== `Bearer ${vertex.token}`)
    throw new Refusal(401, 401, "The request has no valid credentials.", { status: "UNAUTHENTICATED" });
  const root = `/v1beta1/projects/${vertex.project}/locations/${vertex.location}`;
  return path.startsWith(`${root}/interactions`) ? path.replace(root, "/v1beta") : raise(notFound(path));
}

async function create(service: Service, body: Json, response: ServerResponse): Promise<void> {
  const { interaction, continued } = accept(service, body);
  const accepted = structuredClone(interaction.toJSON());
  if (!body.background && !service.options.dropStreamAfter)
    response.once("close", () => interaction.cancel());
  play(service, interaction, continued).catch((error) => {
    interaction.fail(new Refusal(500, "api_error", String(error)));
  });
  // A script that fails at once refuses the request itself. A later failure comes as an event.
  await new Promise(setImmediate);
  if (interaction.refusal && !interaction.broken && interaction.steps.length === 0) {
    service.interactions.delete(interaction.id);
    throw interaction.refusal;
  }
  if (body.stream) return stream(service, interaction, 0, response);
  while (!body.background && interaction.running) await interaction.changed();
  sendJson(response, body.background ? accepted : interaction);
}

async function read(service: Service, interaction: Interaction, query: Json, response: ServerResponse) {
  if (interaction.reads++ < (service.options.notFoundReads ?? 0)) throw notFound("Requested entity");
  if (query.stream !== "true") return sendJson(response, interaction);
  const from = query.last_event_id ? Number(query.last_event_id.slice(1)) + 1 : 0;
  await stream(service, interaction, from, response);
}

async function stream(
  { options }: Service,
  interaction: Interaction,
  from: number,
  response: ServerResponse,
) {
  const { background } = interaction.body;
  const last = from + (options.dropStreamAfter || Number.POSITIVE_INFINITY);
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for (let at = from; at < last; at++) {
    while (at >= interaction.events.length && interaction.running) await interaction.changed();
    const event = interaction.events[at];
    if (!event) return void response.end(interaction.broken ? "" : "event: done\ndata: [DONE]\n\n");
    // Only a background run's events have ids.
    const id = background && options.eventIds !== false ? { event_id: `e${at}` } : {};
    response.write(`event: ${event.event_type}\ndata: ${JSON.stringify({ ...event, ...id })}\n\n`);
  }
  response.write("data: {", () => response.socket?.end());
}

function raise(refusal: Refusal): never {
  throw refusal;
}
