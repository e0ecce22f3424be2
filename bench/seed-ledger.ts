import { join } from "node:path";
import { sha256 } from "../src/core/digest.ts";
import { CHAIN_START, hashOf } from "../src/ledger/chain.ts";
import type { EventBody } from "../src/ledger/ledger.ts";
import { type Database, openSqlite } from "../src/system/sqlite.ts";
import { runNode } from "./command.ts";
import { GRAVLOCK } from "./contenders.ts";
import type { Machine } from "./machine.ts";

/** Its start and end, and four calls. */
export const EVENTS_PER_RUN = 10;
/** Within the week that `metrics` looks at. */
const SPAN_MS = 6 * 24 * 3600 * 1000;
const RUNTIMES = ["api:flash", "api:pro", "agy:default", "gemini:default"];

/** Fills a new ledger with runs and a valid chain. It writes the rows itself, since gravlock would take minutes. */
export async function seedLedger(machine: Machine, events: number): Promise<void> {
  await runNode(machine, GRAVLOCK, "ledger", "prune");
  const database = await openSqlite(join(machine.state, "ledger.db"));
  database.exec("pragma synchronous = off; pragma cache_size = -200000; begin");
  const runs = events / EVENTS_PER_RUN;
  const since = Date.now() - SPAN_MS;
  let head = { seq: 0, hash: CHAIN_START };
  for (let place = 1; place <= runs; place++) {
    const [run, at] = [sha256(`${place}`).slice(0, 16), since + Math.floor((place * SPAN_MS) / runs)];
    addRun(database, place, run, at);
    for (const body of bodiesOf(run)) {
      const seq = head.seq + 1;
      const hash = hashOf({ seq, at, run, body, content: {}, previous: head.hash });
      database.run(
        "insert into events (seq, at, run, type, body, content, previous, hash) values (?, ?, ?, ?, ?, '{}', ?, ?)",
        [seq, at, run, body.type, JSON.stringify(body), head.hash, hash],
      );
      head = { seq, hash };
    }
  }
  database.run("update ledger set seq = ?, hash = ?", [head.seq, head.hash]);
  database.exec("commit; pragma wal_checkpoint(truncate)");
  database.close();
}

function addRun(database: Database, place: number, id: string, at: number): void {
  const owner = JSON.stringify({ machine: "bench", pid: 1 });
  database.run(
    `insert into runs (seq, id, kind, workspace, machine, owner, status, started_at, seen_at, finished_at, runtime,
       agent_status, delivery, input_tokens, output_tokens, evidence_complete, verify_passed, calls)
     values (?, ?, 'delegate', '/project', 'bench', ?, 'done', ?, ?, ?, ?, 'completed', 'verified', 9000, 400, 1, 1, 4)`,
    [place, id, owner, at, at, at + ((place * 7919) % 60_000), RUNTIMES[place % RUNTIMES.length] ?? null],
  );
  database.run("insert into tallies values (?, 'refused', 'stale_edit', 1)", [place]);
}

function* bodiesOf(run: string): Generator<EventBody> {
  yield { type: "started", kind: "delegate", workspace: "/project" };
  for (const index of [1, 2, 3, 4]) {
    const call = {
      index,
      name: "replace_file_content",
      dialect: "antigravity-2026-09",
      path: `${run}.ts`,
    } as const;
    yield { type: "intent", ...call };
    if (index === 1) yield { type: "result", outcome: "refused", code: "stale_edit", ...call };
    else yield { type: "result", outcome: "executed", ...call };
  }
  yield { type: "finished", status: "done", agentStatus: "completed", delivery: "verified" };
}
