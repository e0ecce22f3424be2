import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { Model, StandIn } from "../model.ts";
import { Refusal } from "./refusals.ts";
import { route } from "./routes.ts";
import type { Options, Received, Service } from "./service.ts";

export interface GeminiApi
  extends StandIn,
    Pick<Service, "received" | "environments" | "interactions" | "files"> {
  url: string;
}

/** The Interactions API on a loopback port, with `model` behind both its models and its managed agent. */
export async function startGeminiApi(model: Model, options: Options = {}): Promise<GeminiApi> {
  const service: Service = {
    model,
    options,
    key: ["stand", "in", "key"].join("-"),
    requests: [],
    received: [],
    environments: new Map(),
    interactions: new Map(),
    unfinished: new Map(),
    uploads: new Map(),
    files: new Map(),
    serial: 0,
  };
  const server = createServer(async (incoming, response) => {
    try {
      const { pathname, searchParams } = new URL(incoming.url ?? "", "http://stand-in");
      const body = await buffer(incoming);
      const isRaw =
        searchParams.has("upload_id") || /urlencoded/.test(incoming.headers["content-type"] ?? "");
      const request: Received = {
        method: incoming.method ?? "",
        path: pathname,
        query: Object.fromEntries(searchParams),
        headers: incoming.headers,
        body: isRaw ? {} : JSON.parse(body.toString() || "{}"),
        bytes: isRaw ? body : Buffer.alloc(0),
      };
      service.received.push(request);
      if (!(await options.intercept?.(request, response))) await route(service, request, response);
    } catch (error) {
      (error instanceof Refusal ? error : new Refusal(500, "api_error", String(error))).send(
        response,
        incoming.headers.accept === "text/event-stream",
      );
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { requests, received, environments, interactions, files } = service;
  return {
    url,
    env: {
      GRAVLOCK_BACKEND: options.backend ?? "api",
      GEMINI_API_KEY: service.key,
      GOOGLE_GEMINI_BASE_URL: url,
    },
    requests,
    received,
    environments,
    interactions,
    files,
    async close() {
      for (const interaction of interactions.values()) interaction.cancel();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
