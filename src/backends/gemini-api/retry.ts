import { setTimeout as sleep } from "node:timers/promises";
import type { GravlockError } from "../../core/errors.ts";
import { DAY_MS } from "../../core/limits.ts";
import type { ApiProblem } from "../../formats/interaction.ts";
import { type ApiRefusal, quotaOf } from "./failures.ts";
import type { NoReply } from "./http.ts";

/** A try that failed. The API has no idempotency key, so to repeat one that was billed is to pay twice. */
export interface FailedTry {
  error: GravlockError;
  /** When another try may do better. Unset if none should be made. */
  clears: "soon" | "within a minute" | undefined;
  askedMs?: number;
}

interface RetryOptions {
  signal: AbortSignal;
  onWait?(ms: number, error: GravlockError): void;
}

/** Every wait, so that tests can scale them down. */
export const API_WAITS = {
  /** For a connection to be made, through any proxy. */
  connectMs: 10_000,
  /** The wait before the first retry, which doubles each time. */
  backoffMs: 1_000,
  retries: 3,
  /** The most that one request waits between its tries, in all. */
  maxWaitMs: 120_000,
  /** How long a connection to a background run is trusted before it is made anew. */
  reconnectMs: 120_000,
  pollMs: 5_000,
  /** How many polls in a row may fail, as they do when Google says 404 for a run that it has just accepted. */
  failedPolls: 12,
  /** For each request that must go through although the run was cancelled. */
  graceMs: 5_000,
};
export type ApiWaits = typeof API_WAITS;

/** Such as `4.58s`, `9h41s` or `250ms`. */
const DURATION_PART = /(\d{1,9}(?:\.\d{1,9})?)(ms|h|m|s)/g;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const MINUTE_MS = 60_000;
// The latest time that a Date can hold is far beyond this; a server's nonsense should not reach it.
const MAX_HINT_MS = 31 * DAY_MS;

/** As HTTP statuses, and as the codes of an error that comes after HTTP 200. */
const TURNED_AWAY = [429, 503, "rate_limit_exceeded", "too_many_requests", "service_unavailable"];
const PASSING_ERRNOS = ["ECONNREFUSED", "EAI_AGAIN", "ETIMEDOUT"];
// With the usual backoff, the three waits then come to more than a minute.
const MINUTE_BACKOFFS = 12;

/** Tries until `attempt` gives a value. Throws its error once waiting will not help, or has gone on too long. */
export async function retrying<T>(
  { backoffMs, retries, maxWaitMs }: ApiWaits,
  { signal, onWait }: RetryOptions,
  attempt: () => Promise<{ value: T } | FailedTry>,
): Promise<T> {
  for (let tries = 0, waitedMs = 0; ; tries++) {
    signal.throwIfAborted();
    const outcome = await attempt();
    if ("value" in outcome) return outcome.value;
    // The jitter keeps calls that were refused together from coming back together.
    const waitMs = waitAfter(outcome, backoffMs * 2 ** tries * (1 + Math.random() / 4));
    waitedMs += waitMs;
    if (!outcome.clears || tries >= retries || waitedMs > maxWaitMs) throw outcome.error;
    onWait?.(waitMs, outcome.error);
    await sleep(waitMs, undefined, { signal });
  }
}

export function whenRefusalClears({ status, problem }: ApiRefusal): FailedTry["clears"] {
  // Google does not charge for a request that it fails with 500. A gateway's 500 proves nothing.
  if (problem.code === "api_error" || problem.status === "INTERNAL")
    return (status ?? 500) === 500 ? "soon" : undefined;
  if (!TURNED_AWAY.includes(status ?? problem.code ?? "")) return undefined;
  const quota = quotaOf(problem);
  if (quota === "minute") return "within a minute";
  return quota ? undefined : "soon";
}

export function whenNoReplyClears({ connected, errno = "" }: NoReply): FailedTry["clears"] {
  return !connected && PASSING_ERRNOS.includes(errno) ? "soon" : undefined;
}

/** How long the server asked us to wait, by Retry-After (seconds or a date), by RetryInfo or in words. */
export function askedWaitMs(problem: ApiProblem, now: Date, retryAfter = ""): number | undefined {
  const quota = quotaOf(problem);
  // These name the next reset too, although it will change nothing.
  if (quota === "balance" || quota === "tier") return undefined;
  const { message, details = [] } = problem;
  const durations = [
    /retry in (\S+)/i.exec(message ?? "")?.[1],
    ...details.map(({ retryDelay }) => retryDelay),
  ];
  const inHeader = /^[\d.]+$/.test(retryAfter)
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter) - now.getTime();
  // The day's limit has been seen to name a wait of seconds.
  const least = quota === "day" ? MINUTE_MS : 0;
  const sound = [inHeader, ...durations.map(durationMs)].filter((ms) => ms >= least && ms <= MAX_HINT_MS);
  return sound.length > 0 ? sound.reduce((a, b) => Math.max(a, b)) : undefined;
}

function waitAfter({ clears, askedMs }: FailedTry, backoffMs: number): number {
  if (clears !== "within a minute") return askedMs ?? backoffMs;
  // Google may name whole seconds, so the last moments of a wait can be told as none.
  return Math.max(askedMs ?? MINUTE_BACKOFFS * backoffMs, backoffMs);
}

function durationMs(text = ""): number {
  const parts = [...text.matchAll(DURATION_PART)].map(([, n, unit = ""]) => Number(n) * (UNIT_MS[unit] ?? 0));
  return parts.length > 0 ? parts.reduce((a, b) => a + b) : Number.NaN;
}
