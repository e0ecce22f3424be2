import { setTimeout as sleep } from "node:timers/promises";
import { randomId } from "../core/digest.ts";
import type { Ledger } from "./ledger.ts";
import { isAbandoned } from "./presence.ts";
import type { LedgerContext } from "./store.ts";
import { nextPlace } from "./tables.ts";

const POLL_MS = 25;
// Looking at another process starts a program on macOS and Windows, so it is not done at every poll.
const POLLS_PER_LOOK = 40;

/** Named locks, served to all processes in the order in which they asked. */
export class Locks {
  readonly #context: LedgerContext;
  readonly #tickets = new Set<string>();
  /** Given up, but still on record because the store was down. */
  readonly #spent = new Set<string>();

  constructor(context: LedgerContext) {
    this.#context = context;
  }

  async take(name: string, signal?: AbortSignal): ReturnType<Ledger["lock"]> {
    signal?.throwIfAborted();
    const ticket = randomId();
    this.#tickets.add(ticket);
    const release = () => this.#giveUp([ticket]);
    try {
      await this.#join(name, ticket);
      await this.#waitForTurn(name, ticket, signal);
      return { release };
    } catch (error) {
      const leaving = release();
      // A store that has just failed may take as long to fail again.
      if (signal?.aborted) await leaving;
      throw error;
    }
  }

  async beat(): Promise<void> {
    const { store, now } = this.#context;
    await this.#giveUp([]);
    if (this.#tickets.size === 0) return;
    await store.write((db) =>
      db
        .updateTable("locks")
        .set({ seen_at: now() })
        .where("ticket", "in", [...this.#tickets])
        .execute(),
    );
  }

  releaseAll(): Promise<void> {
    return this.#giveUp([...this.#tickets]);
  }

  async #join(name: string, ticket: string): Promise<void> {
    const { store, system, now } = this.#context;
    const row = {
      place: nextPlace("locks"),
      name,
      ticket,
      owner: JSON.stringify(system.self),
      seen_at: now(),
    };
    await store.write((db) => db.insertInto("locks").values(row).execute());
  }

  async #waitForTurn(name: string, ticket: string, signal: AbortSignal | undefined): Promise<void> {
    const { store } = this.#context;
    for (let poll = 0; ; poll++) {
      const line = await store.read((db) =>
        db.selectFrom("locks").selectAll().where("name", "=", name).orderBy("place").execute(),
      );
      signal?.throwIfAborted();
      const place = line.findIndex((row) => row.ticket === ticket);
      if (place === 0) return;
      // Another machine took this one for dead.
      if (place < 0) await this.#join(name, ticket);
      const gone = line
        .slice(0, Math.max(place, 0))
        .filter(
          (row) =>
            this.#spent.has(row.ticket) || (poll % POLLS_PER_LOOK === 0 && isAbandoned(this.#context, row)),
        );
      if (gone.length > 0) await this.#remove(gone.map((row) => row.ticket));
      else await sleep(POLL_MS);
    }
  }

  // It does not fail: the work under the lock is done, and each heartbeat tries again.
  async #giveUp(tickets: readonly string[]): Promise<void> {
    for (const ticket of tickets) if (this.#tickets.delete(ticket)) this.#spent.add(ticket);
    if (this.#spent.size > 0) await this.#remove([...this.#spent]).catch(() => {});
  }

  async #remove(tickets: readonly string[]): Promise<void> {
    await this.#context.store.write((db) => db.deleteFrom("locks").where("ticket", "in", tickets).execute());
    for (const ticket of tickets) this.#spent.delete(ticket);
  }
}
