import { sql } from "kysely";
import { sha256 } from "../core/digest.ts";
import { hashOf } from "./chain.ts";
import { damaged } from "./connection.ts";
import type { LedgerContext } from "./context.ts";
import type { EventBody, LedgerEvent } from "./ledger.ts";
import { refuseNewer } from "./migrations.ts";
import { bounded } from "./storable.ts";
import type { Db, Tables } from "./tables.ts";
import { tally } from "./tally.ts";

type Unchained = Pick<LedgerEvent, "run" | "body"> & Partial<Pick<LedgerEvent, "content">>;

/**
 * Adds events to the chain, within a write of the caller's, and gives the last one's place. What runs for every event is plain
 * SQL, here and in tally.ts and content.ts, since building a query takes longer than SQLite takes to run it.
 */
export async function append(
  db: Db,
  context: LedgerContext,
  ...events: Unchained[]
): Promise<Pick<LedgerEvent, "seq" | "at">> {
  const { location } = context.store;
  const [head] = (await sql<Tables["ledger"]>`select * from ledger`.execute(db)).rows;
  if (!head) throw damaged(location, "the head of its chain is missing");
  // A newer gravlock may have migrated it since this process opened it.
  refuseNewer(head.format, location);

  const at = context.now();
  let { seq, hash } = head;
  for (const event of events) {
    const { run, body, content } = bounded({ content: {}, ...event });
    const fields = { seq: ++seq, at, run, body, content, previous: hash };
    hash = hashOf(fields);
    await sql`insert into events (seq, at, run, type, call_key, body, content, previous, hash)
      values (${seq}, ${at}, ${run}, ${body.type}, ${callKeyIn(event.body)},
        ${JSON.stringify(body)}, ${JSON.stringify(content)}, ${fields.previous}, ${hash})`.execute(db);
    await tally(db, fields);
  }
  await sql`update ledger set seq = ${seq}, hash = ${hash}`.execute(db);
  return { seq, at };
}

/** From the ids as the provider sent them, so that two which differ only where they were cut stay apart. */
export function callKey(interaction: string, callId: string): string {
  return sha256(JSON.stringify([interaction, callId])).slice(0, 32);
}

function callKeyIn(body: EventBody): string | null {
  if (!("callId" in body) || body.callId === undefined || body.interaction === undefined) return null;
  return callKey(body.interaction, body.callId);
}
