import { type Agent, IncomingMessage } from "node:http";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Settings } from "../../core/settings.ts";
import { readProblem } from "../../formats/interaction.ts";
import { readText } from "./body.ts";
import { explain, KEY_REMEDY, NOT_REPEATED, type Refusal, type Subject } from "./failures.ts";
import type { Patience } from "./patience.ts";
import { proxyFor, proxyVariable } from "./proxy.ts";
import { askedWaitMs } from "./quota.ts";
import { retrying, type Setback, whenRefusalClears, whenSilenceClears } from "./retry.ts";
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
  send(request: ApiRequest): Promise<IncomingMessage> {
    return retrying(this.patience, request, () => this.#try(request));
  }

  /** What a problem that the server told of amounts to. Its words may have quoted the key. */
  judge(refusal: Refusal, retryAfter?: string): Setback {
    const { key, host } = this.#connection;
    const { problem } = refusal;
    const message =
      key.length < MIN_SECRET_CHARS ? problem.message : problem.message?.replaceAll(key, "[key]");
    const askedMs = askedWaitMs(problem, host.now(), retryAfter);
    const resetsAt = askedMs ? new Date(host.now().getTime() + askedMs) : undefined;
    const error = explain({ ...refusal, problem: { ...problem, message } }, resetsAt);
    return { error, clears: whenRefusalClears(refusal), askedMs };
  }

  /** What takes one connection through the user's proxy, if there is one. */
  async tunnel(): Promise<Agent | undefined> {
    if (!this.#proxy) return undefined;
    const { Tunnel } = await import("./tunnel.ts");
    return new Tunnel(this.#proxy);
  }

  async #try(request: ApiRequest): Promise<{ value: IncomingMessage } | Setback> {
    const { baseUrl, keyHeader, key } = this.#connection;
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
    if (status < 300 || expected.includes(status)) return { value: response };
    const problem = readProblem(await readText(response).catch(() => ""));
    return this.judge({ problem, status, subject: body }, headers["retry-after"]);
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
    return { error, clears: whenSilenceClears(failure) };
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
