import type { ServerResponse } from "node:http";
import type { Failure } from "../model.ts";
import type { Json } from "./service.ts";

const RPC = "type.googleapis.com/google.rpc";

export class Refusal extends Error {
  readonly status: number;
  readonly error: Json;
  readonly headers: Record<string, string>;

  constructor(status: number, code: string | number, message: string, more: Json = {}, headers = {}) {
    super(message);
    this.status = status;
    this.error = { code, message, ...more };
    this.headers = headers;
  }

  send(response: ServerResponse, isStream = false): void {
    if (response.headersSent) response.destroy();
    else if (isStream && this.status === 429) {
      const data = JSON.stringify({
        error: { ...this.error, code: "rate_limit_exceeded" },
        event_type: "error",
      });
      response.writeHead(429, { "content-type": "text/event-stream", ...this.headers });
      response.end(`event: error\ndata: ${data}\n\n`);
    } else sendJson(response, { error: this.error }, this.status, this.headers);
  }
}

/** Every limit has the same code and no details. Only the words tell a minute from a day. */
export function overLimit(limit: string, wait: string, model = "gemini-4-hydrogen", headers = {}): Refusal {
  const message = `Rate limit exceeded for model ${model} (limit: ${limit}). Please retry ${wait} or upgrade your tier at https://ai.dev/rate-limit.`;
  return new Refusal(429, "too_many_requests", message, {}, headers);
}

export function refusalFor(failure: Exclude<Failure, "broken-stream">, model: string): Refusal {
  switch (failure) {
    case "quota":
      return overLimit("250 requests per day on Tier 1", "in 1h", model, { "retry-after": "3600" });
    case "capacity":
      // Asking for no wait keeps the retries of a test quick.
      return new Refusal(503, "service_unavailable", "The model is overloaded.", {}, { "retry-after": "0" });
    case "unknown-model":
      return new Refusal(404, "model_not_found", `Model '${model}' not found.`);
    case "bad-key":
      // The key is checked by Google's front end, whose errors have another shape.
      return new Refusal(400, 400, "API key not valid. Please pass a valid API key.", {
        status: "INVALID_ARGUMENT",
        details: [{ "@type": `${RPC}.ErrorInfo`, reason: "API_KEY_INVALID" }],
      });
  }
}

export const invalid = (message: string) => new Refusal(400, "invalid_request", message);
export const notFound = (what: string) => new Refusal(404, "not_found", `${what} was not found.`);

export function sendJson(response: ServerResponse, body: unknown, status = 200, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}
