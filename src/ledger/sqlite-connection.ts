import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf, GravlockError, messageOf } from "../core/errors.ts";
import { openSqlite, type SqliteFault, sqliteFaultOf } from "../system/sqlite.ts";
import { damaged, type SqlConnection, unavailable } from "./connection.ts";

const MAX_PAUSE_MS = 10;

const SETTINGS = `
  pragma journal_mode = wal;
  pragma secure_delete = on; -- Pruned content is overwritten.
  pragma fullfsync = on; -- On macOS a plain fsync stops at the disk's cache.
  pragma temp_store = memory`;

/** Opens the ledger's file, or one in memory. It waits up to `timeoutMs` for another process's write. */
export async function connectSqlite(path: string | undefined, timeoutMs: number): Promise<SqlConnection> {
  const location = path ?? "memory";

  // SQLite's own waiting would stop the event loop, and with it any other ledger of this process that is in the way.
  async function attempt<T>(work: () => T | Promise<T>): Promise<T> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (sqliteFaultOf(error) !== "busy" || performance.now() > deadline) throw explain(error, location);
        await sleep(Math.random() * MAX_PAUSE_MS);
      }
    }
  }

  const database = await attempt(() => {
    if (path) createPrivately(path);
    return openSqlite(path ?? ":memory:");
  });
  const script = (sql: string) => attempt(() => database.exec(sql));
  const holdsLedger = async () => {
    const sql = "select name, sql from sqlite_schema where type = 'table'";
    const tables = await attempt(() => database.all<{ name: string; sql: unknown }>(sql));
    const ours = tables.some(({ name }) => name === "ledger");
    if (!ours && tables.length > 0) throw damaged(location, "it is some other program's database");
    // libsql would abort the process on meeting a column whose name is not UTF-8.
    if (tables.some((table) => `${table.sql}`.includes("\uFFFD")))
      throw damaged(location, "its schema is garbled");
    return ours;
  };

  try {
    // Asked before anything is set, so that a file which is not ours stays as it is.
    if (!(await holdsLedger())) await script("pragma auto_vacuum = incremental");
    await script(SETTINGS);
  } catch (error) {
    database.close();
    throw error;
  }

  let isDurable: boolean | undefined;
  return {
    flavour: "sqlite",
    location,
    rows: (sql, parameters) => attempt(() => database.all(sql, parameters)),
    change: (sql, parameters) => attempt(() => database.run(sql, parameters)),
    script,
    holdsLedger,
    async begin(durable) {
      if (durable !== isDurable) await script(`pragma synchronous = ${durable ? "full" : "normal"}`);
      isDurable = durable;
      await script("begin immediate");
    },
    commit: () => script("commit"),
    // After some failures, such as a full disk, SQLite has rolled back by itself.
    rollBack: () => script("rollback").catch(() => {}),
    async scrub() {
      await attempt(() => database.all("pragma incremental_vacuum"));
      // The log holds deleted text until it is emptied, which has to wait for others' reads and writes.
      const deadline = performance.now() + timeoutMs;
      while (!(await attempt(emptyLog)) && performance.now() < deadline) await sleep(MAX_PAUSE_MS);
    },
    async close() {
      // libsql would leave the log beside the file. If it cannot be emptied now, the next process reads it.
      await attempt(emptyLog).catch(() => {});
      database.close();
    },
  };

  function emptyLog(): boolean {
    return database.all<{ busy: number }>("pragma wal_checkpoint(truncate)")[0]?.busy === 0;
  }
}

// SQLite gives its log and its index the mode of the file. One that exists is never opened here:
// closing it again would drop the locks that this process has on it.
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") throw error;
    // SQLite takes such a file for an empty one, and would write over it.
    if (statSync(path).size === 1) throw damaged(path, "it is one byte long");
  }
}

/** Says why the ledger's file cannot be used, and what to do about it. */
function explain(error: unknown, location: string): GravlockError {
  if (error instanceof GravlockError) {
    return new GravlockError("ledger_unavailable", error.reason, error.remedy, { cause: error });
  }
  const message = messageOf(error);
  const fault = sqliteFaultOf(error) ?? systemFaultOf(error);
  if (fault === "corrupt" || TABLES_CHANGED.test(message)) return damaged(location, message, error);
  const remedy = fault ? REMEDIES[fault] : "Try again, and if it goes on, please report it.";
  return unavailable(location, `cannot be used: ${message}`, remedy, error);
}

// No statement of ours meets these unless the tables are not as we left them.
const TABLES_CHANGED =
  /^no such (table|column)|has no column named|constraint failed|^unsupported file format/;

const MAKE_WRITABLE = "Make it and its folder writable, or set GRAVLOCK_HOME to a folder that is.";
const REMEDIES: Readonly<Record<Exclude<SqliteFault, "corrupt">, string>> = {
  busy: "Another process is keeping it locked. Let that finish, or end it, and try again.",
  read_only: MAKE_WRITABLE,
  cannot_open: MAKE_WRITABLE,
  full: "Free some space on its disk and try again.",
  io: "Check that its disk works and has room, and try again.",
};

function systemFaultOf(error: unknown): SqliteFault | undefined {
  if (!(error instanceof Error && "syscall" in error)) return undefined;
  return ["ENOSPC", "EDQUOT"].includes(errnoOf(error) ?? "") ? "full" : "cannot_open";
}
