import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, onTestFinished } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { openLedger, openMemoryLedger } from "../../src/ledger/open.ts";
import { openSqlite } from "../../src/system/sqlite.ts";
import { setUp, testHost } from "../support/machine.ts";
import { hasPostgres, postgresUrl, queryPostgres } from "../support/postgres.ts";

export const START = Date.UTC(2026, 9, 1);
export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** A machine with a clock that the test moves. `open` gives a ledger on it, as often as it is called. */
export function machine({ url = undefined, name = undefined, ledger = {}, ...overrides } = {}) {
  const clock = { now: START };
  const env = { GRAVLOCK_LEDGER_URL: url };
  const { system, settings, host } = setUp(
    testHost({ env, config: { ledger }, now: () => new Date(clock.now) }),
  );
  Object.assign(host, overrides);
  if (name) Object.defineProperty(system, "self", { value: { ...system.self, machine: name } });
  const open = async (options = {}) => closedAfter(await openLedger({ settings, system, ...options }));
  return { clock, host, system, settings, open, file: join(settings.folders.state, "ledger.db") };
}

/** A machine with the ledger that release 0.1.0 wrote, in "a file" or "PostgreSQL", an hour after its last run. */
export async function released(store) {
  const dump = (name) =>
    readFileSync(new URL(`../fixtures/ledger/release-0.1.0/${name}.sql`, import.meta.url), "utf8");
  const url = store === "PostgreSQL" ? await postgresUrl() : undefined;
  const on = machine({ url });
  on.clock.now = Date.UTC(2026, 11, 30, 7, 30);
  if (url) await queryPostgres(url, dump("postgres"));
  await tamper(on.file, dump(url ? "postgres-content" : "sqlite"));
  return on;
}

/** Describes the same behaviour on every kind of store. `open` gives `{ ledger, clock, system }`. */
export function onEveryStore(suite) {
  const opener =
    (how) =>
    async (options = {}, overrides = {}) => {
      const on = machine({ ...overrides, url: how === "postgres" ? await postgresUrl() : undefined });
      const inMemory = async () => closedAfter(await openMemoryLedger({ system: on.system, ...options }));
      return { ...on, ledger: await (how === "memory" ? inMemory() : on.open(options)) };
    };
  describe("in a file", () => suite(opener("file")));
  describe("in memory", () => suite(opener("memory")));
  describe.skipIf(!hasPostgres)("on PostgreSQL", () => suite(opener("postgres")));
}

function closedAfter(ledger) {
  onTestFinished(() => ledger.close());
  return ledger;
}

export function call(type, index = 1, facts = {}) {
  const outcome = type === "result" && { outcome: "executed" };
  return { type, index, name: "replace_file_content", dialect: "antigravity-2026-09", ...outcome, ...facts };
}

export function version(content, facts = {}) {
  return { kind: "file", digest: sha256(content), mode: 0o644, bytes: Buffer.from(content), ...facts };
}

export function change(run, facts = {}) {
  const files = [{ path: "a.txt", before: version("old"), after: version("new") }];
  return { run, workspace: "/project", state: "pending", delivery: "verified", files, ...facts };
}

export async function exported(ledger) {
  const entries = [];
  for await (const entry of ledger.events.export()) entries.push(entry);
  return entries;
}

/** Does to a ledger's file what gravlock never would. */
export async function tamper(file, sql) {
  const database = await openSqlite(file);
  database.exec(sql);
  database.close();
}
