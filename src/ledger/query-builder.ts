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
import type { SqlValue } from "../system/sqlite.ts";
import type { SqlConnection } from "./connection.ts";
import { storable } from "./storable.ts";
import type { Db } from "./tables.ts";

/** Kysely over one connection. Turns and transactions are the store's business, so the driver does neither. */
export function queryBuilderOver(connection: SqlConnection): Db {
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
