import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verifyChain } from "../../src/ledger/verify.ts";
import { hasPostgres, postgresUrl } from "../support/postgres.ts";
import { machine, released } from "./ledgers.ts";

const KILLS = Number(process.env.GRAVLOCK_TEST_KILLS ?? 12);

// Bundled once, since many processes that each compile the sources would be slow.
const bundleFolder = mkdtempSync(join(tmpdir(), "gravlock-test-"));
const bundle = join(bundleFolder, "worker.mjs");
beforeAll(async () => {
  await build({
    entryPoints: [fileURLToPath(new URL("worker.ts", import.meta.url))],
    outfile: bundle,
    bundle: true,
    platform: "node",
    format: "esm",
    mainFields: ["module", "main"],
    banner: {
      js: `import { createRequire } from "node:module"; const require = createRequire("${import.meta.url}");`,
    },
    external: ["libsql"],
  });
  symlinkSync(
    fileURLToPath(new URL("../../node_modules", import.meta.url)),
    join(bundleFolder, "node_modules"),
    "junction",
  );
});
afterAll(() => rmSync(bundleFolder, { recursive: true }));

/** A worker that has loaded, and opens the ledger at `go`. */
async function worker(host, args, launcher = []) {
  const [command, ...rest] = [...launcher, process.execPath, bundle, ...args];
  const child = spawn(command, rest, { env: host.env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "close").then(([code]) => code);
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(async () => void (await kill()));
  const lines = [];
  const output = createInterface(child.stdout).on("line", (line) => lines.push(line));
  const said = async (line) => {
    while (!lines.includes(line)) await once(output, "line");
  };
  await said("ready");
  const go = () => {
    child.stdin.end();
    return exited;
  };
  return { go, kill, said, lines };
}

const several = (amount, start) =>
  Promise.all(Array.from({ length: amount }, (_, index) => start(`run${index}`)));

for (const store of ["a file", "PostgreSQL"]) {
  const fresh = async () =>
    machine({ url: store === "PostgreSQL" ? await postgresUrl() : undefined, now: () => new Date() });

  describe.skipIf(store === "PostgreSQL" && !hasPostgres)(`processes that share ${store}`, () => {
    test("eight create the ledger at once, and write one chain with no gap and no lost update", async () => {
      const { host, open } = await fresh();
      const workers = await several(8, (run) => worker(host, ["write", run, "10"]));
      await Promise.all(workers.map(({ go }) => go()));
      expect(workers.map(({ lines }) => lines.at(-1))).toEqual(Array(8).fill("10"));
      const ledger = await open();
      expect(await verifyChain(ledger.events.export())).toEqual({ events: 8 * 32, problems: [] });
      expect(await ledger.values.get("rounds")).toBe(80);
      expect(await ledger.figures({})).toMatchObject([{ finished: 8, calls: 80 }]);
    });

    test("one dies while it migrates the last release's ledger, three more migrate it at once, and nothing is lost", async () => {
      const { host, open } = await released(store);
      const doomed = await worker(host, ["die-migrating"]);
      expect([await doomed.go(), doomed.lines.at(-1)]).toEqual([null, "altered"]);
      const workers = await several(3, (run) => worker(host, ["write", run, "1"]));
      expect(await Promise.all(workers.map(({ go }) => go()))).toEqual([0, 0, 0]);
      const ledger = await open();
      expect(await verifyChain(ledger.events.export())).toEqual({ events: 26 + 3 * 5, problems: [] });
      const old = await ledger.runs.list({ kind: "delegate" });
      const changes = await Promise.all(old.map(({ id }) => ledger.changes.get(id)));
      expect(changes.map(({ state, files }) => `${state} ${files[0].before.bytes}`)).toEqual(
        ["applied", "held", "pending"].map((state) => `${state} old\r\n`),
      );
    });

    test("a lock lets one in at a time", async () => {
      const { host, open } = await fresh();
      const workers = await several(3, (run) => worker(host, ["count", run, "8"]));
      expect(await Promise.all(workers.map(({ go }) => go()))).toEqual([0, 0, 0]);
      expect(await (await open()).values.get("counter")).toBe(24);
    });

    test("when one dies its lock is free, and its run is interrupted with what it had", async () => {
      const { host, open } = await fresh();
      const holder = await worker(host, ["hold", "r"]);
      void holder.go();
      await holder.said("holding");
      const ledger = await open();
      const log = [];
      const taken = ledger.lock("held").then(() => log.push("taken"));
      expect(await ledger.runs.interruptAbandoned()).toEqual([]);
      log.push("killed");
      await holder.kill();
      await taken;
      expect(log).toEqual(["killed", "taken"]);
      expect(await ledger.runs.interruptAbandoned()).toEqual(["r"]);
      expect(await ledger.runs.interruptAbandoned()).toEqual([]);
      const run = await ledger.runs.get("r");
      expect(run).toMatchObject({ status: "interrupted", delivery: "interrupted", session: "s" });
      expect(await ledger.runs.content(run, "partialText")).toBe("So far");
    });

    test("killed at random points, they lose nothing that was acknowledged", {
      timeout: KILLS * 10_000,
    }, async () => {
      const { host, open } = await fresh();
      const pauses = fc.sample(fc.noBias(fc.nat(30)), { seed: 7, numRuns: KILLS });
      const acknowledged = new Map();
      await several(2, async () => {
        while (pauses.length > 0) {
          const [pause, run] = [pauses.pop(), `run${pauses.length}`];
          const writer = await worker(host, ["write", run]);
          void writer.go();
          // Every third dies while it opens the ledger, or recovers it from the last death.
          if (pause % 3 > 0) await writer.said("1");
          await sleep(pause);
          expect(await writer.kill()).not.toBe(0);
          acknowledged.set(run, Number(writer.lines.slice(1).at(-1) ?? 0));
        }
      });

      const ledger = await open();
      expect((await verifyChain(ledger.events.export())).problems).toEqual([]);
      for (const [run, rounds] of acknowledged) {
        const events = await ledger.events.of(run);
        const ofType = (type) => events.filter(({ body }) => body.type === type);
        expect([rounds, rounds + 1]).toContain(ofType("result").length);
        for (const intent of ofType("intent")) {
          expect(await ledger.events.content(intent, "call")).toBe(`${run} ${intent.body.index}`.repeat(500));
        }
        const saves = ofType("change").length;
        const files = (await ledger.changes.get(run))?.files ?? [];
        expect(files.map(({ after }) => Number(after.bytes.toString()))).toEqual(
          saves ? [saves, saves, saves] : [],
        );
      }
    });
  });
}

describe.skipIf(process.platform === "win32")("a disk that fails", () => {
  test("when it takes no more, a write is refused, and the ledger is whole once there is room", async () => {
    const { host, open, file } = machine();
    await (await open()).close();
    const writer = await worker(host, ["write", "r"], ["sh", "-c", 'ulimit -f 2000 && exec "$@"', "sh"]);
    expect(await writer.go()).toBe(1);
    expect(writer.lines.at(-1)).toContain(`ledger_unavailable: The ledger at ${file} cannot be used`);
    expect(writer.lines.at(-1)).toMatch(/has room|Free some space/);
    const ledger = await open();
    expect((await verifyChain(ledger.events.export())).problems).toEqual([]);
    expect((await ledger.dialectsSeen())[0].calls).toBe(Number(writer.lines.at(-2)));
  });

  // Root can write anywhere, unless it gives that power up.
  const asUser = process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];

  test.each(["no ledger yet", "a ledger"])(
    "a read-only folder with %s is named, with a next step",
    async (kind) => {
      const { host, open, file, settings } = machine();
      const { state } = settings.folders;
      if (kind === "a ledger") await (await open()).close();
      for (const name of readdirSync(state)) chmodSync(join(state, name), 0o400);
      chmodSync(state, 0o500);
      const writer = await worker(host, ["write", "r", "1"], asUser);
      await writer.go();
      chmodSync(state, 0o700);
      expect(writer.lines.at(-1)).toContain(`ledger_unavailable: The ledger at ${file} cannot be used`);
      expect(writer.lines.at(-1)).toContain("Make it and its folder writable");
    },
  );
});
