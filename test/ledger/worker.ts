// A process that uses a ledger, for tests of several at once. Usage: worker.ts TASK RUN [ROUNDS]
import { once } from "node:events";
import { writeSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { currentHost } from "../../src/core/host.ts";
import { loadSettings } from "../../src/core/settings.ts";
import { migrate } from "../../src/ledger/migrations.ts";
import { openLedger } from "../../src/ledger/open.ts";
import { connectPostgres } from "../../src/ledger/postgres-connection.ts";
import { connectSqlite } from "../../src/ledger/sqlite-connection.ts";
import { Store } from "../../src/ledger/store.ts";
import { System } from "../../src/system/system.ts";

const [task, run, rounds = "Infinity"] = process.argv.slice(2);
const say = (line) => writeSync(1, `${line}\n`);
const facts = (index) => ({ index, name: "write_to_file", dialect: "agy" });

const tasks = {
  /** Says the number of each round once the ledger has acknowledged it. */
  async write(ledger) {
    for (let index = 1; index <= Number(rounds); index++) {
      await ledger.events.append(
        run,
        { type: "intent", ...facts(index) },
        { call: `${run} ${index}`.repeat(500) },
      );
      const after = { kind: "file", digest: "", mode: 0o644, bytes: Buffer.from(`${index}`) };
      const files = ["a", "b", "c"].map((path) => ({ path, before: null, after }));
      await ledger.changes.save({ run, workspace: "/w", state: "pending", delivery: "unverified", files });
      await ledger.values.update("rounds", (value = 0) => value + 1);
      await ledger.events.append(run, { type: "result", outcome: "executed", ...facts(index) });
      say(index);
    }
  },
  /** Adds to a value in two steps, which is only safe under the lock. */
  async count(ledger) {
    for (let index = 1; index <= Number(rounds); index++) {
      const lock = await ledger.lock("counter");
      const seen = (await ledger.values.get("counter")) ?? 0;
      await setImmediate();
      await ledger.values.update("counter", () => seen + 1);
      await lock.release();
    }
  },
  async hold(ledger) {
    await ledger.runs.update(run, { partialText: "So far", session: "s" });
    await ledger.lock("held");
    say("holding");
    await new Promise(() => setInterval(() => {}, 1000));
  },
};

/** Is killed once the tables are altered, and before the format says so. */
async function dieMigrating() {
  const { ledger, folders } = loadSettings(host);
  const connection = ledger.url
    ? connectPostgres(ledger.url, 15_000)
    : await connectSqlite(`${folders.state}/ledger.db`, 15_000);
  const script = async (sql) => {
    await connection.script(sql);
    say("altered");
    process.kill(process.pid, "SIGKILL");
  };
  await migrate(new Store({ ...connection, script }));
}

const host = currentHost();
say("ready");
// Waits for the word, so that several can open the ledger at the same moment.
await once(process.stdin.resume(), "end");
if (task === "die-migrating") await dieMigrating();
try {
  const ledger = await openLedger({ settings: loadSettings(host), system: new System(host) });
  await ledger.runs.start({ id: run, kind: task, workspace: null });
  await tasks[task](ledger);
  // The ledger is left open: it must not keep a process alive.
  await ledger.runs.finish(run, { status: "done" });
} catch (error) {
  say(`${error.code}: ${error.message}`);
  process.exitCode = 1;
}
