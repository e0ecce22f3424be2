import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startDashboard } from "../../src/dashboard/server.ts";
import { servicesOf } from "../support/gate.ts";
import { gravlock } from "../support/in-process.ts";
import { reply, repository } from "../tasks/review/repository.ts";

/** A review in four parts, the first of which fell back from Pro. */
async function reviewed() {
  const lines = `${"a ".repeat(49)}\n`.repeat(13_000);
  const { host } = await repository({
    changed: { a: lines, b: lines, c: lines, d: lines },
    model: ({ model }) => (model.includes("pro") ? { fail: "quota" } : reply()),
    config: { concurrency: 1 },
  });
  const cli = (...args) => gravlock(host, args);
  const { run, provenance } = (await cli("review", "--model", "pro", "--max-cost", "50", "--json")).json;
  return { host, cli, run, provenance };
}

test("a review's parts and their failed tries show as a tree in the list, the record, the bundle and the dashboard", async () => {
  const { host, cli, run, provenance } = await reviewed();
  const { runs } = (await cli("runs", "--json")).json;
  expect(runs).toMatchObject([{ run, runtime: `api:gemini-flash-latest`, usage: provenance.usage }]);
  const parts = runs[0].children;
  expect(parts.map(({ label, parent }) => [label, parent])).toEqual(
    [1, 2, 3, 4].map((n) => [`part ${n}`, run]),
  );
  const [tried] = parts[0].children;
  expect(tried).toMatchObject({ runtime: "api:gemini-pro-latest", code: "quota_exhausted" });
  expect((await cli("metrics", "--json")).json.runtimes).toMatchObject([
    { runs: 1, completed: 1, delivered: 1, failedTries: 0, inputTokens: provenance.usage.input },
    { runs: 0, failedTries: parts.flatMap(({ children }) => children).length },
  ]);

  expect((await cli("runs")).stdout).toMatch(
    new RegExp(
      `\n${run} .*\n└ ${parts[0].run} +part 1 +done .*\n└── ${tried.run} +try on .* error .*└ and \\d more\n$`,
      "s",
    ),
  );
  expect((await cli("runs", run)).stdout).toMatch(
    /Children:\n.*part 1 +api:gemini-flash.*\n.*error \(quota_exhausted\)/,
  );
  expect((await cli("runs", parts[0].run.slice(0, 8))).stdout).toMatch(
    new RegExp(`parent: ${run}\nlabel: part 1\n.*Reply:\n{"findings"`, "s"),
  );

  const folder = `children/${parts[0].run}`;
  expect((await cli("ledger", "bundle", run, "out", "--json")).json).toMatchObject({
    files: ["reply.txt", "status.json", "children/"],
    missing: [],
  });
  expect(readFileSync(join(host.cwd, "out", folder, "reply.txt"), "utf8")).toBe(reply());
  const status = readFileSync(join(host.cwd, "out", folder, "children", tried.run, "status.json"), "utf8");
  expect(JSON.parse(status)).toMatchObject({ parent: parts[0].run, code: "quota_exhausted" });

  const dashboard = await startDashboard(servicesOf(host), 0);
  onTestFinished(() => dashboard.close());
  const page = async (name) => (await fetch(dashboard.url + name)).text();
  expect(await page("runs?runtime=api:gemini-pro-latest")).toMatch(
    new RegExp(`id=${run}.*part 1.*id=${tried.run}`, "s"),
  );
  expect(await page(`run?id=${run}`)).toMatch(/Children.*part 1.*quota_exhausted.*part 4/s);
  expect(await page(`run?id=${tried.run}`)).toMatch(new RegExp(`Parent.*id=${parts[0].run}`));

  await cli("ledger", "prune", "--before", "0s");
  expect((await cli("ledger", "bundle", run, "later", "--json")).json.missing).toContain(
    "the reply (part 4)",
  );
});
