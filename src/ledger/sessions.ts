import { sha256 } from "../core/digest.ts";
import type { Ledger, Session } from "./ledger.ts";
import type { LedgerContext } from "./store.ts";
import { nextPlace } from "./tables.ts";

export function sessionsOf({ store, shared, system }: LedgerContext): Ledger["sessions"] {
  // A CLI keeps its conversations on its own machine. A ledger in a file has only one, whatever its name today.
  const machine = shared ? system.self.machine : "";
  const last = (column: "id" | "workspace_key", value: string) =>
    store.read(async (db): Promise<Session | undefined> => {
      const row = await db
        .selectFrom("sessions")
        .select("facts")
        .where(column, "=", value)
        .where("machine", "=", machine)
        .orderBy("place", "desc")
        .limit(1)
        .executeTakeFirst();
      return row && store.parse(row.facts);
    });

  return {
    async save(session, options) {
      const columns = {
        workspace_key: options?.ofChild ? "" : keyOf(session.workspace),
        facts: JSON.stringify(session),
      };
      await store.write(async (db) => {
        await db.deleteFrom("sessions").where("id", "=", session.id).where("machine", "=", machine).execute();
        await db
          .insertInto("sessions")
          .values({ place: nextPlace("sessions"), id: session.id, machine, ...columns })
          .execute();
      });
    },
    get: (id) => last("id", id),
    latest: (workspace) => last("workspace_key", keyOf(workspace)),
  };
}

// A path can be longer than PostgreSQL will index.
function keyOf(workspace: string | null): string {
  return sha256(JSON.stringify(workspace));
}
