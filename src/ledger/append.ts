import { sql } from "kysely";
import { sha256 } from "../core/digest.ts";
import { hashOf } from "./chain.ts";
import { damaged } from "./connection.ts";
import type { Context } from "./context.ts";
import type { EventBody, LedgerEvent } from "./ledger.ts";
import { refuseNewer } from "./migrations.ts";
import { bounded } from "./storable.ts";
import type { Db, Tables } from "./tables.ts";
import { tally } from "./tally.ts";

type NewEvent = Pick<LedgerEvent, "run" | "body"> & Partial<Pick<LedgerEvent, "content">>;

/**
 * Adds an event to the chain, within a write of the caller's. What runs for every event is plain SQL,
 * here and in tally.ts and content.ts, since building a query takes longer than SQLite takes to run it.
 */
export async function append(db: Db, context: Context, event: NewEvent): Promise<LedgerEvent> {
  const { location } = context.store;
  const [head] = (await sql<Tables["ledger"]>`select * from ledger`.execute(db)).rows;
  if (!head) throw damaged(location, "the head of its chain is missing");
  // A newer gravlock may have migrated it since this process opened it.
  refuseNewer(head.format, location);

  const { run, body, content } = bounded({ content: {}, ...event });
  const fields = { seq: head.seq + 1, at: context.now(), run, body, content, previous: head.hash };
  const added = { ...fields, hash: hashOf(fields) };
  await sql`insert into events (seq, at, run, type, call_key, body, content, previous, hash)
    values (${added.seq}, ${added.at}, ${run}, ${body.type}, ${callKeyIn(event.body)},
      ${JSON.stringify(body)}, ${JSON.stringify(content)}, ${added.previous}, ${added.hash})`.execute(db);
  await sql`update ledger set seq = ${added.seq}, hash = ${added.hash}`.execute(db);
  await tally(db, added);
  return added;
}

/** From the ids as the provider sent them, so that two which differ only where they were cut stay apart. */
export function callKey(interaction: string, callId: string): string {
  return sha256(JSON.stringify([interaction, callId])).slice(0, 32);
}

function callKeyIn(body: EventBody): string | null {
  if (!("callId" in body) || body.callId === undefined || body.interaction === undefined) return null;
  return callKey(body.interaction, body.callId);
}
