import type { Figures, FiguresQuery, Ledger } from "../../ledger/ledger.ts";
import { isoTime } from "../../runs/stored.ts";

/** Both rates are shares of the judged runs, from 0 to 1, and null when there are none. */
export interface RuntimeMetrics extends Figures {
  completionRate: number | null;
  deliveryRate: number | null;
}

export interface Metrics {
  /** ISO 8601. */
  since: string;
  runtimes: RuntimeMetrics[];
}

/** A runtime's figures over a range, and in each of its buckets. */
export interface Trend {
  total: RuntimeMetrics;
  buckets: { at: number; metrics: RuntimeMetrics | undefined }[];
}

/** Each runtime's figures for the runs that started since then. */
export async function metricsSince(ledger: Ledger, since: number): Promise<Metrics> {
  return { since: isoTime(since), runtimes: await measure(ledger, { since }) };
}

/** Each runtime's figures in this many buckets, the last of which holds `now`. */
export async function trendsUntil(
  ledger: Ledger,
  now: number,
  { buckets, bucketMs }: { buckets: number; bucketMs: number },
): Promise<{ since: number; trends: Trend[] }> {
  const since = (Math.floor(now / bucketMs) - buckets + 1) * bucketMs;
  const starts = Array.from({ length: buckets }, (_, index) => since + index * bucketMs);
  // Percentiles cannot be added up, so the totals are a query of their own.
  const [totals, parts] = await Promise.all([
    measure(ledger, { since }),
    measure(ledger, { since, bucketMs }),
  ]);
  const found = new Map(parts.map((part) => [`${part.bucket} ${part.runtime}`, part]));
  const trends = totals.map((total) => ({
    total,
    buckets: starts.map((at) => ({ at, metrics: found.get(`${at} ${total.runtime}`) })),
  }));
  return { since, trends };
}

async function measure(ledger: Ledger, query: FiguresQuery): Promise<RuntimeMetrics[]> {
  return (await ledger.figures(query)).map((figures) => {
    const rate = (part: number) => (figures.judged === 0 ? null : part / figures.judged);
    return { ...figures, completionRate: rate(figures.completed), deliveryRate: rate(figures.delivered) };
  });
}
