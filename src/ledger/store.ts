import { GravlockError } from "../core/errors.ts";
import { damaged, type SqlConnection, unavailable } from "./connection.ts";
import { queryBuilderOver } from "./query-builder.ts";
import type { Db } from "./tables.ts";

export type Parse = typeof JSON.parse;

/** One database. Work takes turns in the order in which it was asked for, so it must not call the store itself. */
export class Store {
  readonly connection: SqlConnection;
  readonly location: string;
  readonly #db: Db;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #lastOutage: GravlockError | undefined;
  #closing: Promise<void> | undefined;

  constructor(connection: SqlConnection) {
    this.connection = connection;
    this.location = connection.location;
    this.#db = queryBuilderOver(connection);
  }

  read<T>(work: (db: Db) => Promise<T>): Promise<T> {
    if (this.#closing) return Promise.reject(unavailable(this.location, "is closed", "Open it again."));
    const outageBefore = this.#lastOutage;
    const turn = this.#lastTurn.then(async () => {
      // Otherwise each in the line would sit out a timeout of its own.
      if (this.#lastOutage !== outageBefore) throw this.#lastOutage;
      try {
        return await work(this.#db);
      } catch (error) {
        if (error instanceof GravlockError && error.code === "ledger_unavailable") this.#lastOutage = error;
        throw error;
      }
    });
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /** One transaction, with no other writer in any process. A `durable` one survives a power cut. */
  write<T>(work: (db: Db) => Promise<T>, { durable = false } = {}): Promise<T> {
    return this.read(async (db) => {
      try {
        await this.connection.begin(durable);
        const result = await work(db);
        await this.connection.commit();
        return result;
      } catch (error) {
        await this.connection.rollBack();
        throw error;
      }
    });
  }

  /** The value in a JSON column, which is of the type that was put there. */
  readonly parse: Parse = (json) => {
    try {
      return JSON.parse(json);
    } catch (error) {
      throw damaged(this.location, "a row cannot be read", error);
    }
  };

  /** Finishes what was asked for first. */
  close(): Promise<void> {
    this.#closing ??= this.#lastTurn.then(() => this.connection.close());
    return this.#closing;
  }
}
