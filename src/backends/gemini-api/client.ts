import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf, GravlockError, messageOf } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Settings } from "../../core/settings.ts";
import { readProblem } from "../../formats/interaction-error.ts";
import { readText } from "./body.ts";
import { untimedDispatcher } from "./dispatcher.ts";
import { explain, KEY_REMEDY, NOT_REPEATED, type Refusal, type Subject } from "./failures.ts";
import type { Patience } from "./patience.ts";
import { askedWaitMs, isPassing, neverConnected } from "./retry.ts";

export interface Connection {
  baseUrl: string;
  /** The header that carries the key. */
  keyHeader: string;
  key: string;
  host: Host;
  patience: Patience;
}

export type RequestBody = Subject & Record<string, unknown>;

export interface ApiRequest {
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

  constructor(connection: Connection) {
    this.#connection = connection;
    this.patience = connection.patience;
  }

  /** Resolves when the headers of a successful reply are in. */
  async send(request: ApiRequest): Promise<Response> {
    const { backoffMs, retries, maxWaitMs } = this.patience;
    let waitedMs = 0;
    for (let attempt = 0; ; attempt++) {
      request.signal.throwIfAborted();
      const outcome = await this.#try(request);
      if (outcome instanceof Response) return outcome;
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

  async #try(request: ApiRequest): Promise<Response | Setback> {
    const { baseUrl, keyHeader, key, host } = this.#connection;
    const { method, path, body, stream, expected = [], hangUp: signal = request.signal } = request;
    const accept = stream ? "text/event-stream" : "application/json";
    const init: RequestInit = {
      method,
      headers: {
        ...request.headers,
        [keyHeader]: key,
        accept,
        "content-type": "application/json",
        "user-agent": "gravlock",
      },
      body: body && JSON.stringify(body),
      // fetch would pass the key's header on to wherever a redirect points.
      redirect: "manual",
      dispatcher: untimedDispatcher(),
      signal,
    };
    let response: Response;
    try {
      response = await fetch(`${baseUrl}/${API_VERSION}${path}`, init);
    } catch (error) {
      signal.throwIfAborted();
      return this.#unreachable(error);
    }
    const { ok, status, headers } = response;
    if (ok || expected.includes(status)) return response;
    const problem = readProblem(await readText(response).catch(() => ""));
    const askedMs = askedWaitMs(headers, problem, host.now());
    const resetsAt = askedMs ? new Date(host.now().getTime() + askedMs) : undefined;
    const error = this.explain({ problem, status, subject: body, resetsAt });
    return { error, canRetry: isPassing(status, problem), askedMs };
  }

  #unreachable(error: unknown): Setback {
    const { baseUrl, host } = this.#connection;
    // When fetch rejects the request itself there is no cause, and its message quotes the header or the address.
    const cause = error instanceof Error ? error.cause : undefined;
    const why = cause ? messageOf(cause) || errnoOf(cause) : "the key or the address cannot be sent as it is";
    const reason = `The request to ${new URL(baseUrl).origin} failed (${why}).`;
    const canRetry = neverConnected(cause);
    const remedies = [
      "Check your network and GOOGLE_GEMINI_BASE_URL.",
      (host.env.HTTPS_PROXY ?? host.env.https_proxy) &&
        "Node uses HTTPS_PROXY only with NODE_USE_ENV_PROXY=1, from versions 22.21 and 24.",
      !canRetry && NOT_REPEATED,
    ];
    return { error: new GravlockError("network", reason, remedies.filter(Boolean).join(" ")), canRetry };
  }
}

export function keyProblem({ api: { key } }: Settings): GravlockError | undefined {
  if (!key) return new GravlockError("signed_out", "There is no Gemini API key.", KEY_REMEDY);
  if (/^[!-~]+$/.test(key)) return undefined;
  const reason = "The Gemini API key holds a space or another character that no key has.";
  return new GravlockError("signed_out", reason, KEY_REMEDY);
}
