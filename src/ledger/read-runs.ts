import { type ExpressionBuilder, type Selectable, sql } from "kysely";
import { GravlockError } from "../core/errors.ts";
import { pathsOf } from "../core/folders.ts";
import type { RunQuery, StoredRun } from "./ledger.ts";
import type { LedgerContext, Parse } from "./store.ts";
import { COST_UNITS_PER_USD, type Db, type Tables } from "./tables.ts";
import { descendantsOf, withAncestors } from "./tree.ts";

const DEFAULT_PAGE_RUNS = 50;

/** The name under which a run is listed and counted. */
export const RUNTIME_NAME = sql<string>`coalesce(runs.runtime, runs.dialect, 'unknown')`;

export function getRun({ store }: LedgerContext, id: string): Promise<StoredRun | undefined> {
  return store.read(async (db) => {
    const row = await db.selectFrom("runs").selectAll().where("id", "=", id).executeTakeFirst();
    return row && toRun(row, store.parse);
  });
}

export function listRuns(context: LedgerContext, query: RunQuery): Promise<StoredRun[]> {
  const {
    within,
    idPrefix,
    kind,
    runtime,
    status,
    delivery,
    since,
    after,
    limit = DEFAULT_PAGE_RUNS,
  } = query;
  return context.store.read(async (db) => {
    let runs = db.selectFrom("runs").selectAll();
    if (within) runs = runs.where((eb) => liesWithin(eb, context, within, query.orNoWorkspace));
    runs = idPrefix === undefined ? runs.where("parent", "is", null) : runs.where(startsWith("id", idPrefix));
    if (kind !== undefined) runs = runs.where("kind", "=", kind);
    if (runtime !== undefined) runs = runs.where(ranOn(runtime));
    if (status !== undefined) runs = runs.where("status", "=", status);
    if (delivery !== undefined) runs = runs.where("delivery", "=", delivery);
    if (since !== undefined) runs = runs.where("started_at", ">=", since);
    if (after !== undefined) {
      const last = await db
        .selectFrom("runs")
        .select(["started_at", "seq"])
        .where("id", "=", after)
        .executeTakeFirst();
      if (!last)
        throw new GravlockError("not_found", `There is no run ${after}.`, "List again from the first page.");
      runs = runs.where(sql<boolean>`(started_at, seq) < (${last.started_at}, ${last.seq})`);
    }
    const rows = await runs
      .orderBy("started_at", "desc")
      .orderBy("seq", "desc")
      .limit(Math.max(0, limit))
      .execute();
    return rows.map((row) => toRun(row, context.store.parse));
  });
}

export function descendantRuns({ store }: LedgerContext, ids: readonly string[]): Promise<StoredRun[]> {
  return store.read(async (db) => (await descendantRows(db, ids)).map((row) => toRun(row, store.parse)));
}

export async function descendantRows(db: Db, ids: readonly string[]): Promise<Selectable<Tables["runs"]>[]> {
  // PostgreSQL refuses an empty list.
  if (ids.length === 0) return [];
  const below = descendantsOf(sql`(${sql.join(ids)})`);
  return db.selectFrom("runs").selectAll().where("id", "in", below).orderBy("seq").execute();
}

function ranOn(runtime: string) {
  const children = sql`(select id from runs where parent is not null and ${RUNTIME_NAME} = ${runtime})`;
  return sql<boolean>`(${RUNTIME_NAME} = ${runtime} or id in ${withAncestors(children)})`;
}

function liesWithin(
  eb: ExpressionBuilder<Tables, "runs">,
  { system, shared }: LedgerContext,
  roots: readonly string[],
  orNoWorkspace = false,
) {
  const { sep } = pathsOf(system.host);
  const places = roots.flatMap((root) => [
    eb("workspace", "=", root),
    startsWith("workspace", root.endsWith(sep) ? root : root + sep),
  ]);
  const here = eb.or(orNoWorkspace ? [...places, eb("workspace", "is", null)] : places);
  // A ledger in a file has one machine, whose name may change from one network to the next.
  return shared ? eb.and([here, eb("machine", "=", system.self.machine)]) : here;
}

// Not `like`, which has wildcards, and in SQLite ignores case.
function startsWith(column: "id" | "workspace", prefix: string) {
  return sql<boolean>`substr(${sql.ref(column)}, 1, ${[...prefix].length}) = ${prefix}`;
}

function toRun(row: Selectable<Tables["runs"]>, parse: Parse): StoredRun {
  const { id, kind, workspace, status, verify_command: command } = row;
  const { input_tokens: input, output_tokens: output, cached_tokens: cached } = row;
  const run: StoredRun = { id, kind, workspace, status, owner: parse(row.owner), startedAt: row.started_at };
  const known: { [Field in keyof StoredRun]?: StoredRun[Field] | null } = {
    parent: row.parent,
    label: row.label,
    from: row.from_run,
    finishedAt: row.finished_at,
    runtime: row.runtime,
    dialect: row.dialect,
    cohort: row.cohort,
    session: row.session,
    interaction: row.interaction,
    agentStatus: row.agent_status,
    delivery: row.delivery,
    reason: row.reason,
    code: row.code,
    usage: input === null || output === null ? null : { input, output, ...(cached !== null && { cached }) },
    cost: row.cost === null ? null : row.cost / COST_UNITS_PER_USD,
    verify: command === null ? null : { command, passed: row.verify_passed === 1 },
    evidenceComplete: row.evidence_complete === null ? null : row.evidence_complete === 1,
    result: row.result,
    partialText: row.partial_text,
  };
  return { ...Object.fromEntries(Object.entries(known).filter(([, value]) => value !== null)), ...run };
}
