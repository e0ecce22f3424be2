import { type FileChange, type FileVersion, isWorse } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { append } from "./append.ts";
import { asBuffer } from "./content.ts";
import type { ChangeState, ChangeStatus, EventBody, Ledger } from "./ledger.ts";
import type { LedgerContext, Parse } from "./store.ts";
import type { Db, Tables } from "./tables.ts";

// The user's files are changed on the strength of these writes, and can only be put back from them.
const DURABLY = { durable: true };
/** SQLite takes 32,766 in one statement. */
const MAX_PARAMETERS = 30_000;

export function changesOf(context: LedgerContext): Ledger["changes"] {
  const { store, now } = context;
  return {
    save: ({ run, workspace, state, delivery, files, basis }) =>
      store.write(async (db) => {
        if (state !== "applied" && (await stateOf(db, run)) === "applied") {
          const reason = `An earlier form of change ${run} has been applied, so this one was not stored.`;
          throw new GravlockError("conflict", reason, "Run the task again on the files as they are now.");
        }
        await db.deleteFrom("change_files").where("run", "=", run).execute();
        await db.deleteFrom("changes").where("run", "=", run).execute();
        await db
          .insertInto("changes")
          .values({ run, workspace, state, delivery, changed_at: now(), basis: JSON.stringify(basis) })
          .execute();
        await insertFiles(db, run, files, 0);
        await append(db, context, { run, body: { type: "change", state } });
      }, DURABLY),

    get: (id) =>
      store.read(async (db) => {
        // One statement, so that it cannot see half of one save and half of the next.
        const rows = await db
          .selectFrom("changes")
          .leftJoin("change_files", "change_files.run", "changes.run")
          .select("changes.run")
          .select(["workspace", "state", "delivery", "basis", "applied_in", "applied_as", "is_merged"])
          .select(["is_written", "facts", "before_bytes", "after_bytes"])
          .where((eb) => eb("changes.run", "=", id).or("made_by", "=", id))
          .orderBy("place")
          .execute();
        if (!rows[0]) return undefined;
        const { run, workspace, state, delivery, basis, applied_in, applied_as, is_merged } = rows[0];
        const filesOf = (isWritten: 0 | 1) =>
          rows.flatMap(({ is_written, facts, ...bytes }) =>
            facts !== null && is_written === isWritten ? [toFile({ facts, ...bytes }, store.parse)] : [],
          );
        return {
          ...{ run, workspace, state, delivery: applied_as ?? delivery, files: filesOf(0) },
          ...(basis && { basis: store.parse(basis) }),
          ...(applied_in && { appliedIn: store.parse(applied_in) }),
          ...(is_merged === 1 && { written: filesOf(1) }),
        };
      }),

    handOver: (child, parent) =>
      store.write(async (db) => {
        const state = await stateOf(db, child);
        const isQueued = await db.selectFrom("queue").select("id").where("id", "=", child).executeTakeFirst();
        if (isQueued || (state !== "pending" && state !== "held")) return undefined;
        await db.updateTable("change_files").set({ run: parent }).where("run", "=", child).execute();
        const owner = { run: parent, made_by: child, changed_at: now() };
        await db.updateTable("changes").set(owner).where("run", "=", child).execute();
        await append(db, context, { run: parent, body: { type: "change", state } });
        return state;
      }, DURABLY),

    states: (runs) =>
      store.read(async (db) => {
        const states = new Map<string, ChangeStatus>();
        for (let at = 0; at < runs.length; at += MAX_PARAMETERS) {
          const some = runs.slice(at, at + MAX_PARAMETERS);
          const rows = await db
            .selectFrom("changes")
            .select(["run", "state", "delivery", "applied_as"])
            .select((eb) =>
              eb
                .selectFrom("events")
                .select("body")
                .whereRef("events.run", "=", "changes.run")
                .where("type", "in", ["change", "recheck"])
                .orderBy("seq", "desc")
                .limit(1)
                .as("last"),
            )
            .where("run", "in", some)
            .execute();
          for (const row of rows) states.set(row.run, toStatus(row, store.parse));
        }
        return states;
      }),

    move: (run, from, to, { by, why, appliedIn, delivery, written } = {}) =>
      store.write(async (db) => {
        const state = await stateOf(db, run);
        if (!state || !from.includes(state)) return false;
        await db
          .updateTable("changes")
          .set({ state: to, changed_at: now(), applied_in: appliedIn && JSON.stringify(appliedIn) })
          .set({ applied_as: delivery ?? null, is_merged: written ? 1 : 0 })
          .where("run", "=", run)
          .execute();
        await db.deleteFrom("change_files").where("run", "=", run).where("is_written", "=", 1).execute();
        await insertFiles(db, run, written ?? [], 1);
        await append(db, context, { run, body: { type: "change", state: to, by, why, delivery } });
        return true;
      }, DURABLY),
  };
}

async function stateOf(db: Db, run: string): Promise<ChangeState | undefined> {
  return (await db.selectFrom("changes").select("state").where("run", "=", run).executeTakeFirst())?.state;
}

/** `last` is the newest event that moved or checked the change. */
function toStatus(
  row: Pick<Tables["changes"], "state" | "delivery" | "applied_as"> & { last: string | null },
  parse: Parse,
): ChangeStatus {
  const { state, delivery, applied_as } = row;
  if (state === "applied") return { state, ...(applied_as && { appliedAs: applied_as }) };
  const last: EventBody | undefined = row.last ? parse(row.last) : undefined;
  if (last?.type !== "recheck" || !isWorse(last.delivery, delivery)) return { state };
  return { state, recheck: { delivery: last.delivery, reason: last.reason } };
}

/** `place` is part of the key, so what was written counts up to 0, and the change's own files from there. */
async function insertFiles(
  db: Db,
  run: string,
  files: readonly FileChange[],
  is_written: 0 | 1,
): Promise<void> {
  for (const [at, file] of files.entries()) {
    const place = is_written ? at - files.length : at;
    await db
      .insertInto("change_files")
      .values({ run, place, is_written, ...toColumns(file) })
      .execute();
  }
}

type FileColumns = Omit<Tables["change_files"], "run" | "place" | "is_written">;
type VersionFacts = Omit<FileVersion, "bytes"> | null;

function toColumns({ path, before, after }: FileChange): FileColumns {
  const factsOf = (version: FileVersion | null): VersionFacts =>
    version && {
      kind: version.kind,
      digest: version.digest,
      mode: version.mode,
      privateFolders: version.privateFolders,
    };
  return {
    facts: JSON.stringify({ path, before: factsOf(before), after: factsOf(after) }),
    before_bytes: before?.bytes ?? null,
    after_bytes: after?.bytes ?? null,
  };
}

function toFile(row: FileColumns, parse: Parse): FileChange {
  const { path, before, after }: { path: string; before: VersionFacts; after: VersionFacts } = parse(
    row.facts,
  );
  const version = (facts: VersionFacts, bytes: Uint8Array | null) =>
    facts && { ...facts, bytes: asBuffer(bytes ?? new Uint8Array()) };
  return { path, before: version(before, row.before_bytes), after: version(after, row.after_bytes) };
}
