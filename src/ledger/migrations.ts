import { GravlockError } from "../core/errors.ts";
import { damaged } from "./connection.ts";
import type { Store } from "./store.ts";
import type { Db } from "./tables.ts";

/** The words on which the two databases differ. */
interface SqlWords {
  int: string;
  bytes: string;
  /** Keeps a table in the order of its key. */
  clustered: string;
}

// Migration N makes format N. One that has been released is never edited: add another.
const MIGRATIONS: readonly ((words: SqlWords) => string)[] = [
  ({ int, bytes, clustered }) => `
    -- One row. The chain's head is kept apart from the events, so that their end cannot go unmissed.
    create table ledger (format ${int} not null, seq ${int} not null, hash text not null, pruned_at ${int} not null);
    insert into ledger values (0, 0, '${"0".repeat(64)}', 0);

    create table events (
      seq ${int} primary key, at ${int} not null, run text not null, type text not null, call_key text,
      body text not null, content text not null, previous text not null, hash text not null
    );
    create index events_by_run on events (run);
    create index events_by_call on events (call_key) where call_key is not null;
    create index events_of_rollout on events (at) where type = 'rollout';

    create table content (
      run text not null, part ${int} not null, digest text not null, kept_at ${int} not null, bytes ${bytes} not null,
      primary key (run, part, digest)
    );
    create index content_by_age on content (kept_at);

    create table runs (
      seq ${int} primary key, id text not null unique, kind text not null, workspace text,
      machine text not null, owner text not null, status text not null,
      started_at ${int} not null, seen_at ${int} not null, finished_at ${int},
      runtime text, dialect text, cohort text, session text, interaction text,
      agent_status text, delivery text, code text, input_tokens ${int}, output_tokens ${int},
      evidence_complete ${int}, verify_passed ${int},
      calls ${int} not null default 0, unknown_tools ${int} not null default 0,
      range_mismatches ${int} not null default 0, corrections ${int} not null default 0,
      verify_command text, result text, partial_text text, reason text
    );
    create index runs_by_start on runs (started_at, seq);
    create index runs_running on runs (seq) where status = 'running';

    -- A run's counts that have a subject: refusals by code, and shadow readings by runtime.
    create table tallies (
      run_seq ${int} not null, name text not null, subject text not null, amount ${int} not null,
      primary key (run_seq, name, subject)
    ) ${clustered};
    create table dialects (dialect text primary key, seen_at ${int} not null, calls ${int} not null);

    create table changes (
      run text primary key, workspace text not null, state text not null, delivery text not null,
      changed_at ${int} not null, applied_in text
    );
    create table change_files (
      run text not null, place ${int} not null, facts text not null, before_bytes ${bytes}, after_bytes ${bytes},
      primary key (run, place)
    );

    create table sessions (
      place ${int} primary key, id text not null, machine text not null, workspace_key text not null,
      facts text not null, unique (id, machine)
    );
    create index sessions_by_workspace on sessions (workspace_key, place);

    create table queue (
      place ${int} primary key, id text not null unique, kind text not null, run text not null,
      reason text not null, added_at ${int} not null, decision text
    );
    create index queue_waiting on queue (place) where decision is null;

    create table named_values (name text primary key, value text not null, expires_at ${int});

    -- Everyone who wants a lock has a row, and the first of a name holds it.
    create table locks (
      place ${int} primary key, name text not null, ticket text not null, owner text not null,
      seen_at ${int} not null
    );
  `,
  ({ int }) => `
    -- Runs form trees. Tokens and cost are each row's own, so a sum over rows counts nothing twice.
    alter table runs add column parent text;
    alter table runs add column label text;
    alter table runs add column from_run text;
    alter table runs add column cached_tokens ${int};
    alter table runs add column cost ${int};
    create index runs_by_parent on runs (parent) where parent is not null;
    -- The child whose change it was, before its parent took it over.
    alter table changes add column made_by text;
    create index changes_by_maker on changes (made_by) where made_by is not null;
    -- How a change was checked. While it is applied: its verdict then, and the files as merged, if they were.
    alter table changes add column basis text;
    alter table changes add column applied_as text;
    alter table changes add column is_merged ${int} not null default 0;
    alter table change_files add column is_written ${int} not null default 0;
  `,
];

const WORDS = {
  sqlite: { int: "integer", bytes: "blob", clustered: "without rowid" },
  postgres: { int: "bigint", bytes: "bytea", clustered: "" },
};

/** Brings a store to today's format, whole or not at all. */
export async function migrate(store: Store): Promise<void> {
  const { connection } = store;
  const formatOf = async (db: Db) => {
    if (!(await connection.holdsLedger())) return 0;
    const row = await db.selectFrom("ledger").select("format").executeTakeFirst();
    if (!row) throw damaged(store.location, "the head of its chain is missing");
    refuseNewer(row.format, store.location);
    return row.format;
  };
  if ((await store.read(formatOf)) === MIGRATIONS.length) return;
  await store.write(async (db) => {
    // Asked again, since another process may have had its turn first.
    for (const migration of MIGRATIONS.slice(await formatOf(db))) {
      await connection.script(migration(WORDS[connection.flavour]));
    }
    await db.updateTable("ledger").set({ format: MIGRATIONS.length }).execute();
  });
}

export function refuseNewer(format: number, location: string): void {
  if (format <= MIGRATIONS.length) return;
  const reason = `The ledger at ${location} has format ${format}, from a newer gravlock; this one knows up to ${MIGRATIONS.length}.`;
  throw new GravlockError("ledger_unavailable", reason, "Update gravlock and start it again.");
}
