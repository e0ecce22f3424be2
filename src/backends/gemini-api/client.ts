import { type Agent, IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Settings } from "../../core/settings.ts";
import { readProblem } from "../../formats/interaction-error.ts";
import { readText } from "./body.ts";
import { explain, KEY_REMEDY, NOT_REPEATED, type Refusal, type Subject } from "./failures.ts";
import type { Patience } from "./patience.ts";
import { proxyFor, proxyVariable } from "./proxy.ts";
import { askedWaitMs, isPassing, mayConnectLater } from "./retry.ts";
import { type NoReply, transmit } from "./transport.ts";

interface Connection {
  baseUrl: string;
  /** The header that carries the key. */
  keyHeader: string;
  key: string;
  host: Host;
  patience: Patience;
}

export type RequestBody = Subject & Record<string, unknown>;

interface ApiRequest {
  method: "GET" | "POST" | "DELETE";
  /** After the API's version, such as `/interactions`. */
  path: string;
  body?: RequestBody;
  headers?: Record<string, string>;
  /** Asks for server-sent events. */
  stream?: boolean;
  /** Statuses that the caller takes as an answer, not as an error. */
  expected?: readonly number[];
  /** Once it aborts, nothing more is sent. */
  signal: AbortSignal;
  /** Ends a request that is under way, if that should not be up to `signal`. */
  hangUp?: AbortSignal;
  onWait?(ms: number, error: GravlockError): void;
}

interface Setback {
  error: GravlockError;
  canRetry: boolean;
  askedMs?: number;
}

// Agents and environments are in no other version.
export const API_VERSION = "v1beta";
// Anything shorter is a placeholder, and hiding it would garble ordinary words.
const MIN_SECRET_CHARS = 8;

/** Sends requests to the Gemini API, and never one that may have started a billed run twice. */
export class ApiClient {
  readonly patience: Patience;
  readonly #connection: Connection;
  readonly #proxy: URL | undefined;

  constructor(connection: Connection) {
    this.#proxy = proxyFor(new URL(connection.baseUrl), connection.host.env);
    this.#connection = connection;
    this.patience = connection.patience;
  }

  /** Resolves when the headers of a successful reply are in. */
  async send(request: ApiRequest): Promise<IncomingMessage> {
    const { backoffMs, retries, maxWaitMs } = this.patience;
    let waitedMs = 0;
    for (let attempt = 0; ; attempt++) {
      request.signal.throwIfAborted();
      const outcome = await this.#try(request);
      if (outcome instanceof IncomingMessage) return outcome;
      // The jitter keeps calls that were refused together from coming back together.
      const waitMs = outcome.askedMs ?? backoffMs * 2 ** attempt * (1 + Math.random() / 4);
      waitedMs += waitMs;
      if (!outcome.canRetry || attempt >= retries || waitedMs > maxWaitMs) throw outcome.error;
      request.onWait?.(waitMs, outcome.error);
      await sleep(waitMs, undefined, { signal: request.signal });
    }
  }

  /** The error for a problem that the server told of, which may have quoted the key. */
  explain(refusal: Refusal): GravlockError {
    const { key } = this.#connection;
    const { message } = refusal.problem;
    const safe = key.length < MIN_SECRET_CHARS ? message : message?.replaceAll(key, "[key]");
    return explain({ ...refusal, problem: { ...refusal.problem, message: safe } });
  }

  /** What takes one connection through the user's proxy, if there is one. */
  async tunnel(): Promise<Agent | undefined> {
    if (!this.#proxy) return undefined;
    const { Tunnel } = await import("./tunnel.ts");
    return new Tunnel(this.#proxy);
  }

  async #try(request: ApiRequest): Promise<IncomingMessage | Setback> {
    const { baseUrl, keyHeader, key, host } = this.#connection;
    const { method, path, body, stream, expected = [], hangUp: signal = request.signal } = request;
    const url = new URL(`${baseUrl}/${API_VERSION}${path}`);
    const response = await transmit(url, {
      method,
      headers: {
        ...request.headers,
        [keyHeader]: key,
        accept: stream ? "text/event-stream" : "application/json",
        "content-type": "application/json",
        "user-agent": "gravlock",
      },
      body: body && JSON.stringify(body),
      agent: await this.tunnel(),
      connectMs: this.patience.connectMs,
      signal,
    });
    if (!(response instanceof IncomingMessage)) {
      signal.throwIfAborted();
      return this.#unreachable(url, response);
    }
    const { statusCode: status = 0, headers } = response;
    if (status < 300 || expected.includes(status)) return response;
    const problem = readProblem(await readText(response).catch(() => ""));
    const askedMs = askedWaitMs(headers["retry-after"], problem, host.now());
    const resetsAt = askedMs ? new Date(host.now().getTime() + askedMs) : undefined;
    const error = this.explain({ problem, status, subject: body, resetsAt });
    return { error, canRetry: isPassing(status, problem), askedMs };
  }

  #unreachable(url: URL, failure: NoReply): Setback {
    const way = this.#proxy ? ` through the proxy ${this.#proxy.origin}` : "";
    const reason = `The request to ${url.origin}${way} failed (${failure.why}).`;
    const remedies = [
      `Check your network, GOOGLE_GEMINI_BASE_URL, ${proxyVariable(url)} and NO_PROXY.`,
      /CERT|UNABLE_TO_VERIFY/.test(failure.errno ?? "") &&
        "If your network inspects TLS, set NODE_EXTRA_CA_CERTS to the file of its certificate.",
      failure.connected && NOT_REPEATED,
    ];
    const error = new GravlockError("network", reason, remedies.filter(Boolean).join(" "));
    return { error, canRetry: mayConnectLater(failure) };
  }
}

/** The client for the user's API key. Throws if there is no such key, or no usable way to Google. */
export function clientFor(settings: Settings, host: Host, patience: Patience): ApiClient {
  const problem = keyProblem(settings);
  if (problem) throw problem;
  const { baseUrl, key = "" } = settings.api;
  return new ApiClient({ baseUrl, keyHeader: "x-goog-api-key", key, host, patience });
}

export function keyProblem({ api: { key } }: Settings): GravlockError | undefined {
  if (!key) return new GravlockError("signed_out", "There is no Gemini API key.", KEY_REMEDY);
  if (/^[!-~]+$/.test(key)) return undefined;
  const reason = "The Gemini API key holds a space or another character that no key has.";
  return new GravlockError("signed_out", reason, KEY_REMEDY);
}
