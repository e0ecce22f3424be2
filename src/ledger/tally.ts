import { sql } from "kysely";
import type { EventBody, LedgerEvent } from "./ledger.ts";
import type { Db, Tables } from "./tables.ts";

/** Keeps the counts behind the figures as each event is added, so that no report has to read the chain. */
export async function tally(
  db: Db,
  { run, at, body }: Pick<LedgerEvent, "run" | "at" | "body">,
): Promise<void> {
  for (const statement of statementsFor(run, at, body)) await statement.execute(db);
}

function* statementsFor(run: string, at: number, body: EventBody) {
  if (body.type === "intent" || body.type === "result") {
    // By its index, since a refused call may have no intent, and an interrupted one has no result.
    yield sql`update runs set calls = ${body.index} where id = ${run} and calls < ${body.index}`;
  }
  if (body.type === "result") {
    yield sql`insert into dialects (dialect, seen_at, calls) values (${body.dialect}, ${at}, 1)
      on conflict (dialect) do update set
        seen_at = case when dialects.seen_at > excluded.seen_at then dialects.seen_at else excluded.seen_at end,
        calls = dialects.calls + 1`;
    if (body.code === "unknown_tool") yield increment(run, "unknown_tools");
    if (body.rangeMismatch) yield increment(run, "range_mismatches");
    if (body.outcome === "refused") yield countOne(run, "refused", body.code ?? "internal");
  }
  if (body.type === "shadow")
    yield countOne(run, body.agrees ? "agreed" : "disagreed", body.runtime ?? body.dialect);
  if (body.type === "verify") {
    yield sql`update runs set verify_command = ${body.command}, verify_passed = ${Number(body.passed)} where id = ${run}`;
  }
  if (body.type === "change" && ["rejected", "undone"].includes(body.state))
    yield increment(run, "corrections");
}

function increment(run: string, column: keyof Tables["runs"]) {
  return sql`update runs set ${sql.ref(column)} = ${sql.ref(column)} + 1 where id = ${run}`;
}

function countOne(run: string, name: Tables["tallies"]["name"], subject: string) {
  return sql`insert into tallies (run_seq, name, subject, amount)
    select seq, ${name}, ${subject}, 1 from runs where id = ${run}
    on conflict (run_seq, name, subject) do update set amount = tallies.amount + 1`;
}
