import { expect, test } from "vitest";
import { call, DAY, machine } from "../ledger/ledgers.ts";
import { runCalls, write } from "../support/changes.ts";
import { gravlock } from "../support/in-process.ts";
import { testHost } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

const said = { status: "done", agentStatus: "completed" };
const gated = { ...said, evidenceComplete: true };

/** A machine with one run for each of these ends, `age` ago. A null end is still running. */
async function withRuns(ends, { runtime = "api:a", age = DAY } = {}) {
  const { host, clock, open } = machine();
  const ledger = await open();
  for (const [at, end] of ends.entries()) {
    clock.now = Date.now() - age;
    await ledger.runs.start({ id: `r${at}`, kind: end?.kind ?? "gate", workspace: null, runtime });
    await ledger.events.append(`r${at}`, call("result", 1, { outcome: "refused", code: "stale_edit" }));
    clock.now += 1500;
    if (end) await ledger.runs.finish(`r${at}`, end);
  }
  return (...args) => gravlock(host, ["metrics", ...args]);
}

test("both rates are shares of the same runs, which leave out the running, the cancelled and shadow runs", async () => {
  const delivered = [
    { ...said, kind: "ask" },
    { ...gated, delivery: "verified" },
    { ...gated, delivery: "unverified" },
  ];
  const claimed = ["no_change", "failed", "needs_review", "partial"].map((delivery) => ({
    ...gated,
    delivery,
  }));
  const unjudged = [null, { ...said, status: "cancelled" }, gated];
  const metrics = await withRuns([...delivered, ...claimed, { status: "error" }, ...unjudged]);
  expect((await metrics("--json")).json.runtimes).toMatchObject([
    {
      runtime: "api:a",
      runs: 11,
      judged: 8,
      completed: 7,
      delivered: 3,
      completionRate: 7 / 8,
      deliveryRate: 3 / 8,
    },
  ]);
  const { stdout } = await metrics();
  expect(stdout).toMatch(/Completed.* 88% +7 of 8\n +Delivered.* 38% +3 of 8\n/);
  expect(stdout).toMatch(/Refused calls +11 +11 stale_edit\n/);
});

test("a run's kind says whether it was a question or a drill, whatever else is on its record", async () => {
  const interrupted = { status: "interrupted", delivery: "interrupted", evidenceComplete: false };
  const metrics = await withRuns([
    { ...gated, kind: "review" },
    { ...interrupted, kind: "ask" },
    { ...interrupted, kind: "delegate" },
    { ...said, kind: "doctor" },
    { ...gated, kind: "rollout-check", delivery: "verified" },
  ]);
  expect((await metrics("--json")).json.runtimes).toMatchObject([
    { runs: 5, judged: 3, completed: 1, delivered: 1, evidenceComplete: 1, evidenceIncomplete: 1 },
  ]);
});

test("a real question counts as delivered, and a real shadow run is not judged", async () => {
  const { host } = await hostWith("api", () => "Yes.", { files: { "a.txt": "old" } });
  await gravlock(host, ["ask", "Well?"]);
  await runCalls(host, [write("a.txt", "new")], { mode: "shadow" });
  expect((await gravlock(host, ["metrics", "--json"])).json.runtimes).toMatchObject([
    { runs: 1, judged: 0, completed: 0, completionRate: null, deliveryRate: null },
    { runs: 1, judged: 1, completionRate: 1, deliveryRate: 1 },
  ]);
});

test("the window is a week unless --since says otherwise", async () => {
  const metrics = await withRuns([said], { age: 8 * DAY });
  expect(await metrics()).toMatchObject({
    status: 0,
    stdout: "",
    stderr: expect.stringContaining("--since"),
  });
  expect((await metrics("--json")).json).toEqual({ since: expect.stringMatching(/Z$/), runtimes: [] });
  expect((await metrics("--since", "9d", "--json")).json.runtimes).toHaveLength(1);
});

test("Prometheus output is gauges with escaped labels, and has no ratio where nothing was judged", async () => {
  const { stdout } = await (await withRuns([gated], { runtime: 'api:"a"\\\nb' }))("--prometheus");
  const runtime = String.raw`runtime="api:\"a\"\\\nb"`;
  expect(stdout).toContain(`\ngravlock_rejected_calls{${runtime},code="stale_edit"} 1\n`);
  expect(stdout).toContain(`\ngravlock_latency_p95_seconds{${runtime}} 1.5\n`);
  expect(stdout).not.toContain("_ratio{");
  const family = /# HELP (\w+) .+\n# TYPE \1 gauge\n(\1(\{(\w+="([^"\\\n]|\\["\\n])*",?)+\})? [\d.]+\n)*/g;
  expect(stdout.replace(family, "")).toBe("");
});

test.each([[["--json", "--prometheus"]], [["--since", "soon"]]])("%j is bad usage", async (args) => {
  expect((await gravlock(testHost(), ["metrics", ...args])).status).toBe(2);
});
