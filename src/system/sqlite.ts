import type { Driver, SqlValue, Statement } from "./sqlite-driver.ts";
import { openLibsql } from "./sqlite-libsql.ts";

export type { SqlValue };

/** A synchronous SQLite connection. It throws the driver's own errors: see `sqliteFaultOf`. */
export interface Database {
  /** The rows of one statement. Blobs are `Uint8Array`s. Name `Row` only for tables of our own; parse others'. */
  all<Row = unknown>(sql: string, parameters?: readonly SqlValue[]): Row[];
  /** Runs one statement that gives no rows, and tells how many it changed. */
  run(sql: string, parameters?: readonly SqlValue[]): number;
  /** Runs a script. */
  exec(sql: string): void;
  close(): void;
}

/**
 * Opens a database file, or ":memory:". `readOnly` never creates the file, and does see its write-ahead log;
 * list its tables with `pragma_table_list`, since under libsql `sqlite_schema` is another database's.
 */
export async function openSqlite(path: string, { readOnly = false } = {}): Promise<Database> {
  const driver = openBuiltIn(path, readOnly) ?? (await openLibsql(path, readOnly));
  const statements = new Map<string, Statement>();
  let closed = false;
  const prepared = (sql: string) => {
    // libsql's statements go on working after their database is closed.
    if (closed) throw new Error("The database is closed");
    if (statements.size > MAX_CACHED_STATEMENTS) statements.clear();
    const statement = statements.get(sql) ?? driver.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
  return {
    all: <Row>(sql: string, parameters: readonly SqlValue[] = []) =>
      // biome-ignore lint/nursery/noUnsafeTypeAssertion: only the caller knows what its query selects.
      prepared(sql).all(parameters) as Row[],
    run: (sql, parameters = []) => prepared(sql).run(parameters),
    exec(sql) {
      if (closed) throw new Error("The database is closed");
      driver.exec(sql);
    },
    close() {
      if (closed) return;
      closed = true;
      statements.clear();
      driver.close();
    },
  };
}

/** What kind of failure an error from either driver is, if it is one that a caller can act on. */
export function sqliteFaultOf(error: unknown): SqliteFault | undefined {
  if (!(error instanceof Error)) return undefined;
  const code =
    Reflect.get(error, "errcode") ??
    Reflect.get(error, "rawCode") ??
    // libsql gives the code of a failure to open only in its message.
    /^ConnectionFailed\(.*: (\d+)"\)$/s.exec(error.message)?.[1];
  return FAULTS[Number(code) & PRIMARY_CODE_MASK];
}

export type SqliteFault = "busy" | "read_only" | "io" | "corrupt" | "full" | "cannot_open";

const FAULTS: Readonly<Record<number, SqliteFault>> = {
  5: "busy",
  8: "read_only",
  10: "io",
  11: "corrupt",
  13: "full",
  14: "cannot_open",
  26: "corrupt",
};
const PRIMARY_CODE_MASK = 0xff;
const MAX_CACHED_STATEMENTS = 256;

function openBuiltIn(path: string, readOnly: boolean): Driver | undefined {
  const sqlite = withoutWarnings(() => process.getBuiltinModule("node:sqlite"));
  if (!sqlite) return undefined;
  const database = new sqlite.DatabaseSync(path, { readOnly });
  return {
    prepare(sql) {
      const statement = database.prepare(sql);
      return {
        all: (parameters) => statement.all(...parameters),
        run: (parameters) => Number(statement.run(...parameters).changes),
      };
    },
    exec: (sql) => database.exec(sql),
    close: () => database.close(),
  };
}

// Node warns that the module is experimental as it loads, which is nothing that a user can act on.
function withoutWarnings<T>(load: () => T): T {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return load();
  } finally {
    process.emitWarning = emitWarning;
  }
}
