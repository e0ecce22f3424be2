import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { gravlock } from "../support/in-process.ts";
import { writeFiles } from "../support/machine.ts";
import { hasPostgres } from "../support/postgres.ts";
import { released } from "./ledgers.ts";

const [OLD, NEW] = ["old\r\n", "new ✓\r\n"];
/** Each file is named for what became of the run that rewrote it. The last two runs were live. */
const AS_LEFT = {
  "pending.txt": OLD,
  "held.txt": OLD,
  "applied.txt": NEW,
  "live.txt": NEW,
  "killed.txt": NEW,
};

for (const store of ["a file", "PostgreSQL"]) {
  describe.skipIf(store === "PostgreSQL" && !hasPostgres)(`what release 0.1.0 left in ${store}`, () => {
    test("can still be read, applied, approved, undone and verified", async () => {
      const { host } = await released(store);
      writeFiles(host.cwd, AS_LEFT);
      const cli = async (...args) => (await gravlock(host, [...args, "--json"])).json;
      const here = (...args) => cli(...args, "--workspace", ".");
      const { runs } = await cli("runs");
      expect(runs.map(({ kind, status, change }) => [kind, status, change?.state])).toEqual([
        ["gate", "interrupted", undefined],
        ["gate", "done", "applied"],
        ["delegate", "done", "applied"],
        ["delegate", "done", "held"],
        ["delegate", "done", "pending"],
        ["ask", "done", undefined],
      ]);
      const [killed, live, applied, held, pending, asked] = runs.map(({ run }) => run);
      expect(await cli("runs", asked)).toMatchObject({
        prompt: "What is it?",
        reply: expect.stringContaining("Forty-two."),
        usage: { input: 10, output: 8 },
        children: [],
        missing: [],
      });

      const texts = () => Object.keys(AS_LEFT).map((name) => readFileSync(join(host.cwd, name), "utf8"));
      await here("apply", pending);
      await here("queue", "approve", held, "--yes");
      expect(texts()).toEqual(Array(5).fill(NEW));
      for (const run of [killed, live, applied, held, pending])
        expect(await here("undo", run)).toMatchObject({ state: "undone" });
      expect(texts()).toEqual(Array(5).fill(OLD));
      expect(await cli("ledger", "verify")).toMatchObject({ whole: true, problems: [] });
    });
  });
}
