import { sql } from "kysely";
import { sha256 } from "../core/digest.ts";
import type { Context } from "./context.ts";
import type { Content, LedgerEvent } from "./ledger.ts";
import type { Db } from "./tables.ts";

type Digests = LedgerEvent["content"];

interface WriteOptions {
  durable?: boolean;
  draftOf?: string;
}

export function writeWithContent<T>(
  context: Context,
  content: Content,
  work: (db: Db, digests: Digests) => Promise<T>,
  options?: WriteOptions,
): Promise<T> {
  return writeWithContents(context, [content], (db, [digests = {}]) => work(db, digests), options);
}

/** Stores raw content, and in the same transaction where it can, runs the write that refers to it. */
export function writeWithContents<T>(
  context: Context,
  contents: readonly Content[],
  work: (db: Db, digests: Digests[]) => Promise<T>,
  options: WriteOptions = {},
): Promise<T> {
  const { store, contentStore } = context;
  const keep = async (db: Db) => {
    const all: Digests[] = [];
    for (const content of contents) {
      const digests: [string, string][] = [];
      for (const [name, text] of Object.entries(content)) {
        digests.push([name, await keepText(db, text, context.now(), options.draftOf)]);
      }
      all.push(Object.fromEntries(digests));
    }
    return all;
  };
  if (contentStore === store) return store.write(async (db) => work(db, await keep(db)), options);
  // The content goes first, so that no event names what was never stored. Both take their place in line now.
  const hasAny = contents.some((content) => Object.keys(content).length > 0);
  const kept = hasAny ? contentStore.write(keep, options) : Promise.resolve(contents.map(() => ({})));
  kept.catch(() => {});
  return store.write(async (db) => work(db, await kept), options);
}

export async function readContent({ stores }: Context, digest: string): Promise<string | undefined> {
  for (const store of stores) {
    const row = await store.read((db) =>
      db.selectFrom("content").select("bytes").where("digest", "=", digest).executeTakeFirst(),
    );
    if (row) return asBuffer(row.bytes).toString();
  }
  return undefined;
}

/** Drops a run's earlier partial text, unless something else has come to refer to the same text. */
export async function dropDraft({ contentStore }: Context, run: string, digest: string): Promise<void> {
  await contentStore.write((db) =>
    db.deleteFrom("content").where("digest", "=", digest).where("draft_of", "=", run).execute(),
  );
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

async function keepText(db: Db, text: string, now: number, draftOf: string | undefined): Promise<string> {
  const bytes = Buffer.from(text);
  const digest = sha256(bytes);
  await sql`insert into content (digest, used_at, draft_of, bytes) values (${digest}, ${now}, ${draftOf}, ${bytes})
    on conflict (digest) do update set
      used_at = case when content.used_at > excluded.used_at then content.used_at else excluded.used_at end,
      draft_of = case when content.draft_of = excluded.draft_of then content.draft_of end`.execute(db);
  return digest;
}
