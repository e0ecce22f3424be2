import { setTimeout as sleep } from "node:timers/promises";
import type { GravlockError } from "../../core/errors.ts";
import type { Refusal } from "./failures.ts";
import type { Patience } from "./patience.ts";
import { quotaOf } from "./quota.ts";
import type { NoReply } from "./transport.ts";

/** A try that failed. The API has no idempotency key, so to repeat one that was billed is to pay twice. */
export interface Setback {
  error: GravlockError;
  /** When another try may do better. Unset if none should be made. */
  clears: "soon" | "within a minute" | undefined;
  askedMs?: number;
}

interface Waiter {
  signal: AbortSignal;
  onWait?(ms: number, error: GravlockError): void;
}

/** As HTTP statuses, and as the codes of an error that comes after HTTP 200. */
const TURNED_AWAY = [429, 503, "rate_limit_exceeded", "too_many_requests", "service_unavailable"];
const PASSING_ERRNOS = ["ECONNREFUSED", "EAI_AGAIN", "ETIMEDOUT"];
// With the usual patience, the three waits then come to more than a minute.
const MINUTE_BACKOFFS = 12;

/** Tries until `attempt` gives a value. Throws a setback's error once waiting will not help, or has gone on too long. */
export async function retrying<T>(
  { backoffMs, retries, maxWaitMs }: Patience,
  { signal, onWait }: Waiter,
  attempt: () => Promise<{ value: T } | Setback>,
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

export function whenRefusalClears({ status, problem }: Refusal): Setback["clears"] {
  // Google does not charge for a request that it fails with 500. A gateway's 500 proves nothing.
  if (problem.code === "api_error" || problem.status === "INTERNAL")
    return (status ?? 500) === 500 ? "soon" : undefined;
  if (!TURNED_AWAY.includes(status ?? problem.code ?? "")) return undefined;
  const quota = quotaOf(problem);
  if (quota === "minute") return "within a minute";
  return quota ? undefined : "soon";
}

export function whenSilenceClears({ connected, errno = "" }: NoReply): Setback["clears"] {
  return !connected && PASSING_ERRNOS.includes(errno) ? "soon" : undefined;
}

function waitAfter({ clears, askedMs }: Setback, backoffMs: number): number {
  if (clears !== "within a minute") return askedMs ?? backoffMs;
  // Google may name whole seconds, so the last moments of a wait can be told as none.
  return Math.max(askedMs ?? MINUTE_BACKOFFS * backoffMs, backoffMs);
}
