import { pathToFileURL } from "node:url";
import { GravlockError, messageOf } from "../core/errors.ts";

export type SqlValue = null | number | string | Uint8Array;

/** What is needed of node:sqlite or libsql. */
interface Driver {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  close(): void;
}

interface Statement {
  all(parameters: readonly SqlValue[]): unknown[];
  run(parameters: readonly SqlValue[]): number;
}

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

/** SQLite for a Node that has none, made to behave like Node's own. */
async function openLibsql(path: string, readOnly: boolean): Promise<Driver> {
  const { default: Libsql } = await import("libsql").catch((cause) => {
    const reason = `Node ${process.versions.node} has no SQLite, and the libsql package did not load`;
    const remedy = "Use Node 22.13 or later, or install gravlock again with its optional dependencies.";
    throw new GravlockError("not_installed", `${reason}: ${messageOf(cause)}.`, remedy, { cause });
  });
  // libsql ignores its `readonly` option, and keeps a closed file open until its statements are collected.
  // A file that is attached has neither fault, which matters when it belongs to another program.
  const database = new Libsql(readOnly ? ":memory:" : path);
  if (readOnly) database.prepare("attach ? as file").run([`${pathToFileURL(path).href}?mode=ro`]);
  return {
    prepare(sql) {
      const plain = database.prepare(sql);
      const isQuery = /^\s*(select|with)\b/i.test(sql);
      const statement = isQuery ? database.prepare(withTextAsHex(sql, plain.columns())) : plain;
      // Always an array: a lone null or blob would be taken for an object of named parameters.
      return {
        all: (parameters) => statement.all(parameters).map((row) => decoded(row, isQuery)),
        run: (parameters) => statement.run(parameters).changes,
      };
    },
    exec: (sql) => void database.exec(sql),
    close() {
      if (readOnly) database.exec("detach file");
      database.close();
    },
  };
}

// libsql aborts the whole process on text that is not UTF-8, as one damaged byte makes it, and cuts text at a NUL.
function withTextAsHex(query: string, columns: readonly { name: string }[]): string {
  const names = columns.map((_, index) => `c${index}`);
  const safe = columns.map(
    ({ name }, index) =>
      `iif(typeof(c${index}) = 'text', hex(c${index}), c${index}) as "${name.replaceAll('"', '""')}"`,
  );
  return `with plain_rows (${names}) as (${query.replace(/;\s*$/, "")}\n) select ${safe} from plain_rows`;
}

function decoded(row: unknown, textIsHex: boolean): unknown {
  if (typeof row !== "object" || row === null) return row;
  for (const [column, value] of Object.entries(row)) {
    if (value instanceof ArrayBuffer) Reflect.set(row, column, new Uint8Array(value));
    if (textIsHex && typeof value === "string")
      Reflect.set(row, column, Buffer.from(value, "hex").toString());
  }
  return row;
}
