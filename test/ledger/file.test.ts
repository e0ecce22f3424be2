import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openLedger, openMemoryLedger } from "../../src/ledger/open.ts";
import { verifyChain } from "../../src/ledger/verify.ts";
import { openSqlite } from "../../src/system/sqlite.ts";
import { contentsOf, errorOf, setUp } from "../support/machine.ts";
import { call, change, MINUTE, machine, START, tamper } from "./ledgers.ts";

const unavailable = (file, words) => ({
  code: "ledger_unavailable",
  reason: expect.stringContaining(file),
  message: expect.stringContaining(words),
});

test.skipIf(process.platform === "win32")("the folder and every file in it are private", async () => {
  const { settings, system } = setUp();
  const ledger = await openLedger({ settings, system });
  onTestFinished(() => ledger.close());
  await ledger.events.append("r", call("intent"));
  const { state } = settings.folders;
  const modes = [".", ...readdirSync(state)].map((name) => [name, statSync(join(state, name)).mode & 0o777]);
  const expected = { ".": 0o700, "ledger.db": 0o600, "ledger.db-shm": 0o600, "ledger.db-wal": 0o600 };
  expect(Object.fromEntries(modes)).toEqual(expected);
  expect(ledger.location).toBe(join(state, "ledger.db"));
});

test("a ledger in memory writes nothing and shares nothing", async () => {
  const { system, host } = setUp();
  const [one, other] = [await openMemoryLedger({ system }), await openMemoryLedger({ system })];
  await one.events.append("r", call("intent"), { call: "{}" });
  expect(await other.events.of("r")).toEqual([]);
  await Promise.all([one.close(), other.close()]);
  expect(one.location).toBe("memory");
  expect(contentsOf(dirname(host.home))).toEqual({});
});

test("a ledger of format 1 opens, gives back what it holds, and goes on", async () => {
  const { open, file } = machine();
  await tamper(file, readFileSync(new URL("../fixtures/ledger/format-1.sql", import.meta.url), "utf8"));
  const ledger = await open();
  const run = await ledger.runs.get("first");
  expect(run).toMatchObject({ status: "done", delivery: "needs_review", usage: { input: 900, output: 40 } });
  expect(await ledger.runs.content(run, "result")).toBe("Renamed it. ✓");
  const [start, intent] = await ledger.events.of("first");
  expect(await ledger.events.content(start, "prompt")).toBe("Rename it.");
  expect(await ledger.events.content(intent, "call")).toBe("{}");
  expect(await ledger.events.ofCall("turn", "call")).toMatchObject([{ body: { type: "intent" } }, {}]);
  expect(await ledger.changes.get("first")).toEqual(
    change("first", { state: "held", delivery: "needs_review" }),
  );
  expect(await ledger.sessions.latest("/project")).toMatchObject({ id: "talk", conversation: "handle" });
  expect(await ledger.queue.waiting()).toMatchObject([{ id: "first", kind: "change", addedAt: START }]);
  expect(await ledger.values.get("note")).toEqual({ kept: true });
  expect(await ledger.figures({})).toMatchObject([
    { runtime: "api:m", calls: 2, refusedByCode: { stale_edit: 1 } },
  ]);
  expect(await ledger.queue.decide("first", { approved: true, by: "ann" })).toBe(true);
  expect(await verifyChain(ledger.events.export())).toEqual({ events: 7, problems: [] });
});

test("a ledger of format 2 opens, and gives back its tree", async () => {
  const { open, file } = machine();
  await tamper(file, readFileSync(new URL("../fixtures/ledger/format-2.sql", import.meta.url), "utf8"));
  const ledger = await open();
  expect(await ledger.runs.list()).toMatchObject([{ id: "second", from: "first" }, { id: "first" }]);
  expect(await ledger.changes.get("first")).toMatchObject({ state: "held", files: change("first").files });
  expect(await ledger.runs.descendants(["second"])).toMatchObject([
    { id: "part", label: "part 1", usage: { input: 900, output: 40, cached: 300 }, cost: 0.0025 },
  ]);
  expect(await verifyChain(ledger.events.export())).toEqual({ events: 10, problems: [] });
});

test("the tables of format 1 are those of a new ledger, once both are opened", async () => {
  const tablesOf = async ({ open, file }) => {
    await open();
    const database = await openSqlite(file);
    onTestFinished(() => database.close());
    const rows = database.all("select sql from sqlite_schema where sql is not null order by name");
    return rows.map(({ sql }) => sql.replace(/\s/g, ""));
  };
  const old = machine();
  await tamper(old.file, readFileSync(new URL("../fixtures/ledger/format-1.sql", import.meta.url), "utf8"));
  expect(await tablesOf(old)).toEqual(await tablesOf(machine()));
});

test("a newer format is refused, also by a process that had the ledger open before", async () => {
  const { open, file } = machine();
  const ledger = await open();
  await tamper(file, "update ledger set format = 999");
  expect(await errorOf(open())).toMatchObject(unavailable(file, "Update gravlock"));
  expect(await errorOf(ledger.events.append("r", call("intent")))).toMatchObject(
    unavailable(file, "format 999"),
  );
});

test.each([
  ["text", (file) => writeFileSync(file, "Not a database.\n".repeat(500))],
  ["one byte", (file) => writeFileSync(file, "\n")],
  ["another program's database", (file) => tamper(file, "create table notes (text)")],
  ["a ledger cut short", async (file) => writeFileSync(file, (await ledgerBytes()).subarray(0, 10_000))],
  [
    "a ledger with pages overwritten",
    async (file) => writeFileSync(file, (await ledgerBytes()).fill(0xa5, 4096)),
  ],
  [
    "a ledger with a garbled schema",
    async (file) => writeFileSync(file, garbled(await ledgerBytes(), "not null")),
  ],
])("a file that holds %s is refused and left as it is", async (_, spoil) => {
  const { open, file } = machine();
  await spoil(file);
  const before = readFileSync(file);
  expect(await errorOf(open())).toMatchObject(unavailable(file, "move it aside"));
  expect(readFileSync(file).equals(before)).toBe(true);
});

async function ledgerBytes() {
  const { open, file } = machine();
  await (await open()).close();
  return readFileSync(file);
}

function garbled(bytes, words) {
  return bytes.fill("(", bytes.indexOf(words), bytes.indexOf(words) + words.length);
}

test("a row that cannot be read is reported as damage", async () => {
  const { open, file } = machine();
  const ledger = await open();
  await ledger.events.append("r", call("intent"));
  await tamper(file, "update events set body = '{'");
  expect(await errorOf(ledger.events.of("r"))).toMatchObject(unavailable(file, "is damaged"));
});

test("a file where the folder should be is named", async () => {
  const { settings, system } = setUp();
  writeFileSync(settings.folders.state, "");
  const error = await errorOf(openLedger({ settings, system }));
  expect(error).toMatchObject(unavailable(settings.folders.state, "GRAVLOCK_HOME"));
});

test("a writer that never lets go holds up writes only so long, and reads not at all", async () => {
  const { open, file } = machine();
  const ledger = await open({ timeoutMs: 50 });
  const other = await openSqlite(file);
  onTestFinished(() => other.close());
  other.exec("begin immediate");
  expect(await ledger.runs.list()).toEqual([]);
  expect(await errorOf(ledger.events.append("r", call("intent")))).toMatchObject(
    unavailable(file, "keeping it locked"),
  );
  other.exec("rollback");
  await ledger.events.append("r", call("intent"));
  expect(await ledger.events.of("r")).toHaveLength(1);
});

test("two ledgers of one process take turns at one file, and closing one frees its locks", async () => {
  const { open } = machine();
  const [one, other] = await Promise.all([open(), open()]);
  await Promise.all([one, other, one, other].map((ledger) => ledger.events.append("r", call("intent"))));
  expect(await verifyChain(one.events.export())).toEqual({ events: 4, problems: [] });
  await one.lock("a");
  await one.close();
  await expect(other.lock("a")).resolves.toHaveProperty("release");
});

test("a machine that has changed its name still has its runs and sessions", async () => {
  const before = machine({ name: "laptop.old-network" });
  const first = await before.open();
  await first.runs.start({ id: "r", kind: "ask", workspace: "/w" });
  await first.sessions.save({ id: "s", workspace: "/w", backend: "agy", conversation: "c" });
  const after = machine();
  const ledger = await after.open({ settings: before.settings });
  expect(await ledger.runs.list({ within: ["/w"] })).toHaveLength(1);
  expect(await ledger.sessions.latest("/w")).toMatchObject({ id: "s" });
  after.clock.now += 6 * MINUTE;
  expect(await ledger.runs.interruptAbandoned()).toEqual(["r"]);
});
