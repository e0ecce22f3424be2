import { errnoOf, GravlockError, messageOf } from "../core/errors.ts";
import { type SqliteFault, sqliteFaultOf } from "../system/sqlite.ts";
import { damaged, unavailable } from "./connection.ts";

/** Says why the ledger's file cannot be used, and what to do about it. */
export function explain(error: unknown, location: string): GravlockError {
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
