import { pathToFileURL } from "node:url";
import { GravlockError, messageOf } from "../core/errors.ts";
import type { Driver } from "./sqlite-driver.ts";

/** SQLite for a Node that has none, made to behave like Node's own. */
export async function openLibsql(path: string, readOnly: boolean): Promise<Driver> {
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
