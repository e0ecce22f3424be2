import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite, sqliteFaultOf } from "../../src/system/sqlite.ts";
import { folderWith } from "../support/machine.ts";

async function opened(path, options = {}) {
  const database = await openSqlite(path, options);
  onTestFinished(() => database.close());
  return database;
}

async function faultOf(work) {
  try {
    await work();
  } catch (error) {
    return sqliteFaultOf(error);
  }
  return "none";
}

test.each([
  [null],
  [1_766_000_000_000],
  [0.5],
  ["naïve 🙂"],
  [""],
  [new Uint8Array([0, 255])],
  [new Uint8Array()],
])("a lone parameter %o comes back as it went in", async (value) => {
  const database = await opened(":memory:");
  database.exec("create table t (a)");
  expect(database.run("insert into t values (?)", [value])).toBe(1);
  expect(database.all("select a from t")).toEqual([{ a: value }]);
});

test("text that is not UTF-8 is read with a replacement character, in the order asked for", async () => {
  const database = await opened(":memory:");
  database.exec("create table t (a); insert into t values (cast(x'41ff' as text)), ('C'), ('B')");
  const rows = database.all('select a as "odd ""name" from t order by a desc;');
  expect(rows).toEqual(["C", "B", "A\ufffd"].map((text) => ({ 'odd "name': text })));
});

test("a read-only connection sees another's write-ahead log, and cannot write", async () => {
  const path = join(folderWith(), "odd #?% name.db".replace("?", process.platform === "win32" ? "" : "?"));
  const writer = await opened(path);
  writer.exec("pragma journal_mode = wal; create table t (a); insert into t values (1)");
  const reader = await opened(path, { readOnly: true });
  expect(reader.all("select a from t")).toEqual([{ a: 1 }]);
  expect(reader.all("select name from pragma_table_list where name = 't'")).toHaveLength(1);
  expect(await faultOf(() => reader.run("insert into t values (2)"))).toBe("read_only");
});

test("a read-only connection does not create a missing file", async () => {
  const path = join(folderWith(), "missing.db");
  expect(await faultOf(() => openSqlite(path, { readOnly: true }))).toBe("cannot_open");
  expect(existsSync(path)).toBe(false);
});

test("a missing folder and a file of something else are told apart", async () => {
  const folder = folderWith({ "notes.db": "These are notes. ".repeat(100) });
  expect(await faultOf(() => openSqlite(join(folder, "missing", "a.db")))).toBe("cannot_open");
  const read = async () => (await opened(join(folder, "notes.db"))).all("select * from t");
  expect(await faultOf(read)).toBe("corrupt");
});

test.runIf(process.platform === "linux")("closing a read-only connection lets go of the file", async () => {
  const path = join(folderWith(), "a.db");
  const writer = await openSqlite(path);
  writer.exec("pragma journal_mode = wal; create table t (a)");
  writer.close();
  const held = () =>
    readdirSync("/proc/self/fd")
      .map((fd) => `/proc/self/fd/${fd}`)
      .filter((link) => existsSync(link) && readlinkSync(link).startsWith(path));
  const reader = await openSqlite(path, { readOnly: true });
  reader.all("select * from t");
  expect(held()).not.toEqual([]);
  reader.close();
  expect(held()).toEqual([]);
});

test("a closed database refuses even a statement that it had prepared", async () => {
  const database = await openSqlite(":memory:");
  database.all("select 1");
  database.close();
  expect(() => database.all("select 1")).toThrow("closed");
});

test("opening a database prints no warning", () => {
  const module = new URL("../../src/system/sqlite.ts", import.meta.url).href;
  const script = `process.on("warning", (warning) => /sqlite/i.test(warning.message) && console.log(warning));
    const { openSqlite } = await import(${JSON.stringify(module)});
    console.log((await openSqlite(":memory:")).all("select 7 as n")[0].n + " rows");`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", script];
  expect(execFileSync(process.execPath, args, { encoding: "utf8" })).toBe("7 rows\n");
});
