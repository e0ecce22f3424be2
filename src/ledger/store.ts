import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresQueryCompiler,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import { GravlockError } from "../core/errors.ts";
import type { SqlValue } from "../system/sqlite.ts";
import type { System } from "../system/system.ts";
import { damaged, type SqlConnection, unavailable } from "./connection.ts";
import { storable } from "./storable.ts";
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

/** What every part of an open ledger works with. */
export interface LedgerContext {
  readonly store: Store;
  /** Where new raw content goes: `store`, or beside a shared ledger this machine's own. */
  readonly contentStore: Store;
  /** Everywhere that raw content may be. */
  readonly stores: readonly Store[];
  /** Whether other machines use `store` too. */
  readonly shared: boolean;
  readonly system: System;
  now(): number;
}

/** Kysely over one connection. Turns and transactions are the store's business, so the driver does neither. */
function queryBuilderOver(connection: SqlConnection): Db {
  const isSqlite = connection.flavour === "sqlite";
  const runner: DatabaseConnection = {
    async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
      const values = parameters.map(toSqlValue);
      if (sql.startsWith("select")) return { rows: await connection.rows<Row>(sql, values) };
      return { rows: [], numAffectedRows: BigInt(await connection.change(sql, values)) };
    },
    streamQuery() {
      throw new Error("The ledger reads by pages, not by streams");
    },
  };
  return new Kysely({
    dialect: {
      createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => runner }),
      createAdapter: () => (isSqlite ? new SqliteAdapter() : new PostgresAdapter()),
      createQueryCompiler: () => (isSqlite ? new SqliteQueryCompiler() : new PostgresQueryCompiler()),
      // Required, and never used.
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
  });
}

function toSqlValue(value: unknown): SqlValue {
  if (typeof value === "string") return storable(value);
  if (value instanceof Uint8Array) return value;
  // Every number column holds integers, and PostgreSQL refuses anything else for one.
  if (typeof value !== "number" || Number.isNaN(value)) return null;
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Math.round(value)));
}
