import type { LedgerContext } from "./context.ts";
import { rolloutEvents, runGroups, tallyGroups } from "./figure-queries.ts";
import type { DialectSeen, EventBody, Figures, FiguresQuery } from "./ledger.ts";

/** The kinds of run whose result is an answer, and so have no verdict and no evidence bundle. */
export const QUESTIONS: readonly string[] = ["ask", "brainstorm", "review"];
/** The kinds of run whose tasks are gravlock's own, and say nothing of how real work fares. */
const DRILLS: readonly string[] = ["rollout-check", "doctor", "verify"];

/** The figures that are plain sums over runs. */
const SUMS = [
  "runs",
  "calls",
  "unknownTools",
  "rangeMismatches",
  "verifyPassed",
  "verifyFailed",
  "corrections",
  "inputTokens",
  "outputTokens",
] as const;

/** Figures in the making, with the latencies of their runs as lists of numbers between commas. */
type Row = Omit<Figures, "latencyMs"> & { latencies: string[] };

type Group = Awaited<ReturnType<typeof runGroups>>[number];

export function figures({ store }: LedgerContext, query: FiguresQuery): Promise<Figures[]> {
  const rows = new Map<string, Row>();
  const rowOf = (runtime: string, bucket: number | null) => {
    const key = `${bucket} ${runtime}`;
    const row = rows.get(key) ?? emptyRow(runtime, bucket);
    rows.set(key, row);
    return row;
  };

  return store.read(async (db) => {
    for (const group of await runGroups(db, query)) addRuns(rowOf(group.runtime_name, group.bucket), group);
    for (const { runtime_name, bucket, name, subject, amount } of await tallyGroups(db, query)) {
      const row = rowOf(runtime_name, bucket);
      if (name === "refused") add(row.refusedByCode, subject, amount);
      else row[name === "agreed" ? "shadowAgreements" : "shadowDisagreements"] += amount;
    }
    for (const { body, bucket } of await rolloutEvents(db, query)) {
      const { action, runtime = "unknown" }: Extract<EventBody, { type: "rollout" }> = store.parse(body);
      if (action === "rollback" && runtime === (query.runtime ?? runtime)) rowOf(runtime, bucket).rollbacks++;
    }
    return [...rows.values()]
      .sort((a, b) => (a.bucket ?? 0) - (b.bucket ?? 0) || (a.runtime < b.runtime ? -1 : 1))
      .map(({ latencies, ...row }) => ({ ...row, latencyMs: percentilesOf(latencies) }));
  });
}

export function dialectsSeen({ store }: LedgerContext): Promise<DialectSeen[]> {
  return store.read((db) =>
    db
      .selectFrom("dialects")
      .select(["dialect", "seen_at as lastSeenAt", "calls"])
      .orderBy("seen_at", "desc")
      .orderBy("dialect")
      .execute(),
  );
}

function addRuns(row: Row, group: Group): void {
  for (const name of SUMS) row[name] += group[name];
  add(row.byStatus, group.status, group.runs);
  if (group.delivery) add(row.byDelivery, group.delivery, group.runs);
  if (group.status !== "running") row.finished += group.runs;
  addVerdicts(row, group);
  if (!QUESTIONS.includes(group.kind)) {
    row.evidenceComplete += group.evidenceComplete;
    row.evidenceIncomplete += group.evidenceIncomplete;
  }
  // An interrupted run ends when somebody notices, which may be days later.
  if (group.latencies && group.status !== "interrupted") row.latencies.push(group.latencies);
}

function addVerdicts(row: Row, { kind, status, delivery, runs, completed }: Group): void {
  const hasNoVerdict = status === "done" && !delivery;
  const isAnswered = hasNoVerdict && QUESTIONS.includes(kind);
  const isShadow = hasNoVerdict && !isAnswered;
  if (status === "running" || status === "cancelled" || isShadow || DRILLS.includes(kind)) return;
  row.judged += runs;
  row.completed += completed;
  if (isAnswered || delivery === "verified" || delivery === "unverified") row.delivered += runs;
}

function add(counts: Partial<Record<string, number>>, name: string, amount: number): void {
  counts[name] = (counts[name] ?? 0) + amount;
}

// By nearest rank, so each is a latency that some run had.
function percentilesOf(lists: readonly string[]): Figures["latencyMs"] {
  if (lists.length === 0) return null;
  const sorted = Float64Array.from(lists.join().split(","), Number).sort();
  const at = (percent: number) => Math.max(0, sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? 0);
  return { median: at(50), p95: at(95) };
}

function emptyRow(runtime: string, bucket: number | null): Row {
  return {
    runtime,
    ...(bucket !== null && { bucket }),
    runs: 0,
    finished: 0,
    judged: 0,
    completed: 0,
    delivered: 0,
    byStatus: {},
    byDelivery: {},
    calls: 0,
    unknownTools: 0,
    refusedByCode: {},
    rangeMismatches: 0,
    evidenceComplete: 0,
    evidenceIncomplete: 0,
    verifyPassed: 0,
    verifyFailed: 0,
    corrections: 0,
    rollbacks: 0,
    shadowAgreements: 0,
    shadowDisagreements: 0,
    inputTokens: 0,
    outputTokens: 0,
    latencies: [],
  };
}
