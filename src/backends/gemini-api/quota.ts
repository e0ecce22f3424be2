import { DAY_MS } from "../../core/limits.ts";
import type { ApiProblem } from "../../formats/interaction.ts";

/** What ran out. `tier` is a limit of zero: the key's tier lacks the model. */
export type Quota = "balance" | "tier" | "day" | "minute";

/** Google gives all of these one code, so only its words tell them apart. The first that matches decides. */
const SIGNS: readonly [Quota, RegExp][] = [
  ["balance", /credits are depleted|prepa(y|id).{0,40}(balance|credit)/i],
  ["tier", /\blimit: 0\b/],
  ["day", /per ?day|\bquota_exceeded\b/i],
  ["minute", /per ?minute/i],
];

/** Such as `4.58s`, `9h41s` or `250ms`. */
const DURATION_PART = /(\d{1,9}(?:\.\d{1,9})?)(ms|h|m|s)/g;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const MINUTE_MS = 60_000;
// The latest time that a Date can hold is far beyond this; a server's nonsense should not reach it.
const MAX_HINT_MS = 31 * DAY_MS;

export function quotaOf({ code, message, details = [] }: ApiProblem): Quota | undefined {
  const ids = details.flatMap(({ violations = [] }) => violations.map(({ quotaId }) => quotaId));
  const words = [code, message, ...ids].join(" ");
  return SIGNS.find(([, sign]) => sign.test(words))?.[0];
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

function durationMs(text = ""): number {
  const parts = [...text.matchAll(DURATION_PART)].map(([, n, unit = ""]) => Number(n) * (UNIT_MS[unit] ?? 0));
  return parts.length > 0 ? parts.reduce((a, b) => a + b) : Number.NaN;
}
