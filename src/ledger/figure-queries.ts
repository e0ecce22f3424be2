import { type Expression, type RawBuilder, sql } from "kysely";
import type { FiguresQuery } from "./ledger.ts";
import { RUNTIME_NAME } from "./read-runs.ts";
import type { Db } from "./tables.ts";

/** Sums over the runs that share a runtime, a bucket, a kind, a status and a delivery. */
export function runGroups(db: Db, query: FiguresQuery) {
  return runsIn(db, query)
    .$if(query.runtime !== undefined, (runs) => runs.where(RUNTIME_NAME, "=", query.runtime ?? ""))
    .select((eb) => [
      RUNTIME_NAME.as("runtime_name"),
      bucketOf(eb.ref("started_at"), query).as("bucket"),
      "kind",
      "status",
      "delivery",
      eb.fn.countAll<number>().as("runs"),
      countOf(eb("agent_status", "=", "completed")).as("completed"),
      countOf(eb("evidence_complete", "=", 1)).as("evidenceComplete"),
      countOf(eb("evidence_complete", "=", 0)).as("evidenceIncomplete"),
      countOf(eb("verify_passed", "=", 1)).as("verifyPassed"),
      countOf(eb("verify_passed", "=", 0)).as("verifyFailed"),
      sumOf(eb.ref("calls")).as("calls"),
      sumOf(eb.ref("unknown_tools")).as("unknownTools"),
      sumOf(eb.ref("range_mismatches")).as("rangeMismatches"),
      sumOf(eb.ref("corrections")).as("corrections"),
      sumOf(eb.ref("input_tokens")).as("inputTokens"),
      sumOf(eb.ref("output_tokens")).as("outputTokens"),
      // SQLite has no percentiles, and one text crosses into JavaScript far faster than a row for each run.
      sql<string | null>`string_agg(cast(finished_at - started_at as text), ',')`.as("latencies"),
    ])
    .groupBy(["runtime_name", "bucket", "kind", "status", "delivery"])
    .execute();
}

/** Refusals by code, and shadow readings by runtime. */
export function tallyGroups(db: Db, query: FiguresQuery) {
  const runtimeName = sql<string>`case when name = 'refused' then ${RUNTIME_NAME} else subject end`;
  return runsIn(db, query)
    .innerJoin("tallies", "tallies.run_seq", "runs.seq")
    .$if(query.runtime !== undefined, (runs) => runs.where(runtimeName, "=", query.runtime ?? ""))
    .select((eb) => [
      runtimeName.as("runtime_name"),
      bucketOf(eb.ref("started_at"), query).as("bucket"),
      "name",
      "subject",
      sumOf(eb.ref("amount")).as("amount"),
    ])
    .groupBy(["runtime_name", "bucket", "name", "subject"])
    .execute();
}

export function rolloutEvents(db: Db, query: FiguresQuery) {
  return (
    db
      .selectFrom("events")
      .select((eb) => ["body", bucketOf(eb.ref("at"), query).as("bucket")])
      // A literal, or SQLite would not see that the index of these events applies.
      .where("type", "=", sql.lit("rollout" as const))
      .where("at", ">=", query.since ?? -Infinity)
      .where("at", "<", query.until ?? Infinity)
      .execute()
  );
}

function runsIn(db: Db, { since, until, cohort }: FiguresQuery) {
  let runs = db.selectFrom("runs");
  if (since !== undefined) runs = runs.where("started_at", ">=", since);
  if (until !== undefined) runs = runs.where("started_at", "<", until);
  return cohort === undefined ? runs : runs.where("cohort", "=", cohort);
}

function bucketOf(time: Expression<number>, { bucketMs }: FiguresQuery): RawBuilder<number | null> {
  return bucketMs === undefined ? sql`null` : sql`${time} - ${time} % ${Math.max(1, bucketMs)}`;
}

function countOf(condition: Expression<unknown>) {
  return sql<number>`count(*) filter (where ${condition})`;
}

function sumOf(amount: Expression<number | null>) {
  return sql<number>`coalesce(sum(${amount}), 0)`;
}
