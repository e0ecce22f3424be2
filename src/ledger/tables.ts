import { type Generated, type Kysely, sql } from "kysely";
import type { DialectName } from "../core/actions.ts";
import type { Delivery } from "../core/change.ts";
import type { ErrorCode } from "../core/errors.ts";
import type { ChangeState, EventBody, QueueItem, RunFacts, StoredRun } from "./ledger.ts";

export type Db = Kysely<Tables>;

/** The tables as the last migration leaves them. migrations.ts says what each is for. */
export interface Tables {
  ledger: { format: number; seq: number; hash: string; pruned_at: number };
  events: {
    seq: number;
    at: number;
    run: string;
    type: EventBody["type"];
    call_key: string | null;
    body: Json;
    content: Json;
    previous: string;
    hash: string;
  };
  content: { run: string; part: number; digest: string; kept_at: number; bytes: Uint8Array };
  runs: {
    seq: number;
    id: string;
    kind: string;
    workspace: string | null;
    machine: string;
    owner: Json;
    status: StoredRun["status"];
    started_at: number;
    seen_at: number;
    finished_at: number | null;
    runtime: string | null;
    dialect: DialectName | null;
    cohort: NonNullable<RunFacts["cohort"]> | null;
    session: string | null;
    interaction: string | null;
    agent_status: string | null;
    delivery: Delivery | null;
    code: ErrorCode | null;
    input_tokens: number | null;
    output_tokens: number | null;
    evidence_complete: Flag | null;
    verify_passed: Flag | null;
    calls: Generated<number>;
    unknown_tools: Generated<number>;
    range_mismatches: Generated<number>;
    corrections: Generated<number>;
    verify_command: string | null;
    result: string | null;
    partial_text: string | null;
    reason: string | null;
    parent: string | null;
    label: string | null;
    from_run: string | null;
    cached_tokens: number | null;
    cost: number | null;
  };
  tallies: { run_seq: number; name: "refused" | "agreed" | "disagreed"; subject: string; amount: number };
  dialects: { dialect: DialectName; seen_at: number; calls: number };
  changes: {
    run: string;
    workspace: string;
    state: ChangeState;
    delivery: Delivery;
    changed_at: number;
    applied_in: Json | null;
    made_by: string | null;
    basis: Json | null;
    applied_as: Delivery | null;
    is_merged: Generated<Flag>;
  };
  change_files: {
    run: string;
    place: number;
    facts: Json;
    before_bytes: Uint8Array | null;
    after_bytes: Uint8Array | null;
    is_written: Flag;
  };
  sessions: { id: string; machine: string; workspace_key: string; place: number; facts: Json };
  queue: {
    place: number;
    id: string;
    kind: QueueItem["kind"];
    run: string;
    reason: string;
    added_at: number;
    decision: Json | null;
  };
  named_values: { name: string; value: Json; expires_at: number | null };
  locks: { place: number; name: string; ticket: string; owner: Json; seen_at: number };
}

/** `cost` is in millionths of a US dollar, since every number column holds integers. */
export const COST_UNITS_PER_USD = 1_000_000;

type Json = string;
/** 1 or 0, since SQLite has no booleans. */
type Flag = number;

/** The place after a table's last row. It needs no sequence, since writers take turns. */
export function nextPlace(table: "sessions" | "queue" | "locks") {
  return sql<number>`(select coalesce(max(place), 0) + 1 from ${sql.table(table)})`;
}
