import type { Values } from "./ledger.ts";
import type { LedgerContext } from "./store.ts";
import type { Db } from "./tables.ts";

export function valuesOf({ store, now }: LedgerContext): Values {
  async function currentOf(db: Db, name: string): Promise<unknown> {
    const row = await db.selectFrom("named_values").selectAll().where("name", "=", name).executeTakeFirst();
    return row && (row.expires_at === null || row.expires_at > now()) ? store.parse(row.value) : undefined;
  }

  return {
    get: (name) => store.read((db) => currentOf(db, name)),
    update: (name, next, { keepMs } = {}) =>
      store.write(async (db) => {
        const value = next(await currentOf(db, name));
        await db.deleteFrom("named_values").where("name", "=", name).execute();
        if (value === undefined) return;
        const expiry = keepMs === undefined ? null : now() + keepMs;
        await db
          .insertInto("named_values")
          .values({ name, value: JSON.stringify(value), expires_at: expiry })
          .execute();
      }),
  };
}
