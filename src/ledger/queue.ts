import { append } from "./append.ts";
import type { Ledger, QueueItem } from "./ledger.ts";
import { bounded } from "./storable.ts";
import type { LedgerContext, Parse } from "./store.ts";
import type { Db, Tables } from "./tables.ts";
import { nextPlace } from "./tables.ts";

const DEFAULT_WAITING_ITEMS = 200;

export function queueOf(context: LedgerContext): Ledger["queue"] {
  const { store, now } = context;
  return {
    async add({ id, kind, run, reason }) {
      const row = { place: nextPlace("queue"), id, kind, run, reason: bounded(reason), added_at: now() };
      await store.write((db) =>
        db
          .insertInto("queue")
          .values(row)
          .onConflict((conflict) => conflict.column("id").doNothing())
          .execute(),
      );
    },

    get: (id) => store.read((db) => itemOf(db, id, store.parse)),

    waiting: (limit = DEFAULT_WAITING_ITEMS) =>
      store.read(async (db) => {
        const undecided = db.selectFrom("queue").selectAll().where("decision", "is", null);
        return (await undecided.orderBy("place").limit(Math.max(0, limit)).execute()).map((row) =>
          toItem(row, store.parse),
        );
      }),

    decide: (id, { approved, by, why }) =>
      store.write(async (db) => {
        const item = await itemOf(db, id, store.parse);
        if (!item || item.decision) return false;
        const { at } = await append(db, context, {
          run: item.run,
          body: { type: "decision", item: id, approved, by, why },
        });
        const decision = JSON.stringify(bounded({ approved, by, why, at }));
        await db.updateTable("queue").set({ decision }).where("id", "=", id).execute();
        return true;
      }),
  };
}

async function itemOf(db: Db, id: string, parse: Parse): Promise<QueueItem | undefined> {
  const row = await db.selectFrom("queue").selectAll().where("id", "=", id).executeTakeFirst();
  return row && toItem(row, parse);
}

function toItem({ id, kind, run, reason, added_at, decision }: Tables["queue"], parse: Parse): QueueItem {
  const item = { id, kind, run, reason, addedAt: added_at };
  return decision === null ? item : { ...item, decision: parse(decision) };
}
