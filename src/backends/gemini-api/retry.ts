import { DAY_MS } from "../../core/limits.ts";
import type { ApiProblem } from "../../formats/interaction-error.ts";
import type { NoReply } from "./transport.ts";

// The API has no idempotency key, so a request is repeated only when the failure proves that nothing started.
const TURNED_AWAY = [429, 503];
const PASSING_ERRNOS = ["ECONNREFUSED", "EAI_AGAIN", "ETIMEDOUT"];
// The latest time that a Date can hold is far beyond this; a server's nonsense should not reach it.
const MAX_HINT_MS = 31 * DAY_MS;

export function mayConnectLater({ connected, errno = "" }: NoReply): boolean {
  return !connected && PASSING_ERRNOS.includes(errno);
}

/** Whether a refusal started nothing, and may be over soon. */
export function isPassing(status: number, problem: ApiProblem): boolean {
  return TURNED_AWAY.includes(status) && problem.code !== "quota_exceeded" && !isDaily(problem);
}

/** How long the server asked us to wait, by Retry-After (seconds or a date) or RetryInfo. */
export function askedWaitMs(
  retryAfter: string | undefined,
  problem: ApiProblem,
  now: Date,
): number | undefined {
  const header = retryAfter ?? "";
  const inHeader = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now.getTime();
  // RetryInfo names a few seconds even when the quota that ran out is the day's.
  const delays = isDaily(problem) ? [] : (problem.details ?? []).map((detail) => detail.retryDelay ?? "");
  const waits = [inHeader, ...delays.map((delay) => Number.parseFloat(delay) * 1000)];
  const sound = waits.filter((ms) => ms >= 0 && ms <= MAX_HINT_MS);
  return sound.length > 0 ? sound.reduce((a, b) => Math.max(a, b)) : undefined;
}

function isDaily({ details = [] }: ApiProblem): boolean {
  return details.some(({ violations = [] }) => violations.some(({ quotaId }) => quotaId?.includes("PerDay")));
}
