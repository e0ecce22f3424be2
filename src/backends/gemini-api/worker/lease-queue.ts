import type { Agent } from "node:http";
import { z } from "zod";
import { randomId } from "../../../core/digest.ts";
import { GravlockError } from "../../../core/errors.ts";
import type { Host } from "../../../core/host.ts";
import type { Settings } from "../../../core/settings.ts";
import { type ApiProblem, parseWire, readProblem } from "../../../formats/interaction.ts";
import { API_VERSION, ApiClient, clientFor, keyIn, within } from "../client.ts";
import { readJson, readText } from "../http.ts";
import { API_WAITS } from "../retry.ts";
import { FINAL_STATUSES } from "./wire.ts";

export interface Lease {
  interaction: string;
  token: string;
  environment: string | undefined;
}

export interface SocketRoute {
  url: string;
  headers: Record<string, string>;
  agent: Agent | undefined;
}

/** Every wait of a worker, so that tests can scale them down. */
export const TIMINGS = {
  /** Between heartbeats on the socket, and between renewals over HTTP. */
  heartbeatMs: 5_000,
  /** How long a lease lasts with no sign of life. */
  leaseMs: 15_000,
  /** Before the first reconnect. It doubles each time. */
  backoffMs: 200,
  reconnects: 3,
  /** Between requests for work, unless the server names a wait. */
  pollMs: 2_000,
  maxPollMs: 300_000,
  /** How long an interaction that yielded may stay away before its change is judged. */
  quietMs: 60_000,
  /** How long the call or the check in hand may go on once the worker is told to stop. */
  graceMs: 20_000,
};
export type Timings = typeof TIMINGS;

export const ENVIRONMENT_KEY_REMEDY =
  "Set GEMINI_ENVIRONMENT_KEY to the key that `gravlock worker --create` printed.";

const KEY_HEADER = "x-goog-environment-key";
/** In reply to a renewal. */
const LOST_STATUSES = [404, 409, 412];

const headerValue = z.string().regex(/^[!-~]+$/);
const leaseSchema = z
  .object({
    interaction_id: z.string().min(1),
    lease_token: headerValue,
    environment_id: headerValue.or(z.literal("")).nullish(),
  })
  .transform((lease) => ({
    interaction: lease.interaction_id,
    token: lease.lease_token,
    environment: lease.environment_id || undefined,
  }));
const leasesSchema = z.object({ leases: z.array(leaseSchema).nullish(), poll_backoff: z.string().nullish() });
const environmentSchema = z.object({ id: z.string().min(1), environment_key: z.string().min(1) });

/** Makes a self-hosted environment. Google gives its key this once. */
export async function createEnvironment(
  { host, settings }: { host: Host; settings: Settings },
  signal: AbortSignal,
): Promise<{ id: string; key: string }> {
  const client = clientFor(settings, host, API_WAITS);
  const json = await client.create({ path: "/environments", body: { mode: "self_hosted" }, signal });
  const { id, environment_key } = parseWire(environmentSchema, json, "new environment");
  return { id, key: environment_key };
}

/** Google will not have this request, however often it is sent. */
export class FinalRefusal extends GravlockError {}

/** One worker's place at an environment's queue of interactions. It alone holds the key. */
export class LeaseQueue {
  readonly timings: Timings;
  readonly #worker = `gravlock-${randomId()}`;
  readonly #baseUrl: string;
  readonly #key: string;
  readonly #client: ApiClient;

  constructor({ baseUrl, key, host }: { baseUrl: string; key: string; host: Host }, timings: Timings) {
    this.timings = timings;
    this.#baseUrl = baseUrl;
    this.#key = key;
    // The next poll or the next renewal is the retry.
    const waits = { ...API_WAITS, retries: 0 };
    this.#client = new ApiClient({ baseUrl, credential: keyIn(KEY_HEADER, key), host, waits });
  }

  async take(signal: AbortSignal): Promise<{ lease: Lease | undefined; backoffMs: number | undefined }> {
    const { leases, poll_backoff } = await this.#ask({ max_new_interactions: 1 }, undefined, signal);
    const seconds = /^(\d+(?:\.\d+)?)s$/.exec(poll_backoff ?? "")?.[1];
    return { lease: leases?.[0], backoffMs: Number(seconds) * 1000 || undefined };
  }

  /** The lease as it now stands, or `undefined` if it is lost. */
  async renew(held: Lease, signal: AbortSignal): Promise<Lease | undefined> {
    const renewal = {
      max_new_interactions: 0,
      environment_id: held.environment,
      active_leases: [{ interaction_id: held.interaction, lease_token: held.token }],
    };
    const { leases } = await this.#ask(renewal, held, signal);
    const renewed = leases?.find(({ interaction }) => interaction === held.interaction);
    return renewed && { ...held, token: renewed.token };
  }

  async routeFor(lease: Lease): Promise<SocketRoute> {
    return {
      url: `${this.#baseUrl.replace(/^http/i, "ws")}/${API_VERSION}/interactions:streamForEnvironmentRuntime`,
      headers: {
        "x-goog-lease-token": lease.token,
        "x-goog-worker-id": this.#worker,
        [KEY_HEADER]: this.#key,
        ...environmentHeader(lease),
        "user-agent": "gravlock",
      },
      agent: await this.#client.tunnel(),
    };
  }

  /** The error for what the server said, with the key taken out. */
  explain(problem: ApiProblem, status?: number): GravlockError {
    const { code, reason } = this.#client.failedTry({ problem, status }).error;
    if (status === undefined || !FINAL_STATUSES.includes(status))
      return new GravlockError(code, reason, "Try again later.");
    if (status === 401 || status === 403 || code === "signed_out")
      return new FinalRefusal("signed_out", reason, ENVIRONMENT_KEY_REMEDY);
    const remedy = "Check that the environment still exists. If it does, the protocol may have changed.";
    return new FinalRefusal("backend_failed", reason, remedy);
  }

  #ask(fields: object, held: Lease | undefined, outer: AbortSignal): Promise<z.infer<typeof leasesSchema>> {
    const lost = held ? LOST_STATUSES : [];
    const ask = async (signal: AbortSignal) => {
      const response = await this.#client.send({
        method: "POST",
        path: "/environments:leaseInteractions",
        body: { worker_id: this.#worker, ...fields },
        headers: environmentHeader(held),
        expected: [...FINAL_STATUSES, ...lost],
        signal,
      });
      const { statusCode: status = 0 } = response;
      if (status < 300) return parseWire(leasesSchema, await readJson(response), "list of leases");
      const problem = readProblem(await readText(response));
      if (lost.includes(status)) return {};
      throw this.explain(problem, status);
    };
    return within(this.timings.leaseMs, ask, outer);
  }
}

function environmentHeader(lease: Lease | undefined): Record<string, string> {
  return lease?.environment ? { "x-goog-environment-id": lease.environment } : {};
}
