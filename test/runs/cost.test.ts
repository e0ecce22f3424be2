import { describe, expect, test } from "vitest";
import { costOf } from "../../src/backends/prices.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { hostWith } from "../support/product.ts";

const MILLION = 1_000_000;
const files = { "big.txt": "some words on a line\n".repeat(4000), "a.txt": "one\n" };

// biome-ignore format: one case a line
test.each([
  ["api", "gemini-4-hydrogen", "2026-12-30", { input: MILLION, output: MILLION }, 9],
  ["api", "gemini-4-hydrogen-low", "2026-12-30", { input: MILLION, cached: MILLION, output: 0 }, 0.075],
  ["api", "gemini-4-neon", "2026-12-30", { input: 0, output: 0, searches: 1000 }, 14],
  ["api", "gemini-3.8-flash", "2026-12-31T23:59Z", { input: MILLION, output: 0 }, 0.75],
  ["api", "gemini-3.8-flash", "2027-01-01", { input: MILLION, output: 0 }, 1.5],
  ["api", "gemini-3.1-pro-preview", "2026-12-30", { input: 200_000, output: 0 }, 0.4],
  ["api", "gemini-3.1-pro-preview", "2026-12-30", { input: 250_000, output: 0 }, 1],
  ["api", "gemini-pro-latest", "2026-12-30", { input: 1, output: 1 }, null],
  ["agy", "gemini-4-hydrogen", "2026-12-30", { input: 1, output: 1 }, null],
])("%s:%s on %s prices %j at %s", (backend, id, day, usage, cost) => {
  expect(costOf(usage, { backend, id }, new Date(day))).toBe(cost);
});

test("a task reports its cost with cached tokens, and runs and metrics add it up", async () => {
  const { host } = await hostWith("api", () => "Words.", { files, faults: { cachedShare: 0.5 } });
  const { json } = await gravlock(host, ["ask", "@big.txt what?", "--json"]);
  const { input, cached, output } = json.usage;
  expect(cached).toBeGreaterThan(5000);
  expect(json.cost).toBeCloseTo(((input - cached) * 1.5 + cached * 0.075 + output * 7.5) / MILLION, 6);
  expect((await gravlock(host, ["ask", "@big.txt what?"])).stderr).toMatch(/\| cost: \$0\.0\d+ \|/);

  expect((await gravlock(host, ["runs", json.run, "--json"])).json.cost).toBe(json.cost);
  expect((await gravlock(host, ["runs"])).stdout).toMatch(/COST.*\n.*\$0\.0\d+/);
  const [metrics] = (await gravlock(host, ["metrics", "--json"])).json.runtimes;
  expect(metrics).toMatchObject({ cost: expect.closeTo(2 * json.cost, 6), unpricedRuns: 0 });
  expect((await gravlock(host, ["metrics"])).stdout).toMatch(/Cost in all: \$0\.0\d+\./);
});

describe("--max-cost", () => {
  test.each([["gemini-4-hydrogen"], ["pro"]])("refuses %s before anything is sent", async (model) => {
    const { host, requests } = await hostWith("api", () => "Words.", { files });
    const { status, stderr } = await gravlock(host, [
      "ask",
      "@big.txt why?",
      "--model",
      model,
      "--max-cost",
      "0.01",
    ]);
    expect([status, requests.length]).toEqual([1, 0]);
    expect(stderr).toMatch(/limit_reached.*about \$0\.\d+.*\$0\.01.*Send fewer files/s);
  });

  test("is foreseen by a dry run", async () => {
    const { host } = await hostWith("api", () => "Words.", { files });
    const { stderr } = await gravlock(host, ["ask", "@big.txt why?", "--max-cost", "0.01", "--dry-run"]);
    expect(stderr).toContain("a real run would be refused");
  });

  test("cuts an answer short at the limit, and keeps it", async () => {
    const { host } = await hostWith("api", () => "word ".repeat(20_000));
    const { json, status } = await gravlock(host, ["ask", "Go on", "--max-cost", "0.01", "--json"]);
    expect([status, json.text.slice(0, 10)]).toEqual([1, "word word "]);
    expect(json.cost).toBeLessThan(0.011);
    expect(json.notices.join()).toMatch(/partial.*of its \$0\.01|of its \$0\.01.*partial/);
  });

  test("holds for requests that would run side by side", async () => {
    const { host } = await hostWith("api", () => "word ".repeat(20_000));
    const models = "gemini-4-hydrogen,gemini-4-neon,gemini-4-argon";
    const { json } = await gravlock(host, [
      "ask",
      "Go on",
      "--models",
      models,
      "--max-cost",
      "0.01",
      "--json",
    ]);
    expect(json.cost).toBeCloseTo(0.01, 3);
    expect(json.failures.map(({ code }) => code)).toEqual(["limit_reached", "limit_reached"]);
  });

  test("is the user's to raise, and a calling model's to lower", async () => {
    const { host, requests } = await hostWith("api", () => "Words.", { files, config: { maxCost: 0.01 } });
    expect((await gravlock(host, ["ask", "@big.txt why?", "--max-cost", "1"])).status).toBe(0);
    const { call } = await connect(host);
    expect((await call("ask-gemini", { prompt: "@big.txt why?", maxCost: 1 })).text).toMatch(
      /stays at \$0\.01/,
    );
    expect((await call("ask-gemini", { prompt: "@a.txt why?", maxCost: 1e-6 })).text).toContain(
      "limit_reached",
    );
    expect(requests).toHaveLength(1);
  });
});

describe("a backend with no price", () => {
  test("reports null, and says that --max-cost does not hold", async () => {
    const { host } = await hostWith("agy", () => "Words.");
    const { json } = await gravlock(host, ["ask", "Why?", "--max-cost", "1", "--json"]);
    expect(json).toMatchObject({ cost: null, text: "Words." });
    expect(json.notices.join()).toContain("No price is known for agy");
  });

  test.each([
    [
      "agy",
      (text) => ({
        name: "view_file",
        args: { AbsolutePath: `${/project is in (\S+)\./.exec(text)[1]}/a.txt` },
      }),
    ],
    ["gemini", () => ({ name: "mcp_gravlock-gate_read_file", args: { file_path: "big.txt" } })],
  ])("%s is refused by maxTokens beforehand, and stopped by it on the way", async (backend, callFor) => {
    const { host, requests } = await hostWith(backend, ({ text }) => ({ call: callFor(text) }), {
      files,
      config: { maxTokens: backend === "agy" ? 500 : 15_000 },
    });
    const refused = await gravlock(host, ["ask", "@big.txt why?"]);
    expect([refused.stderr, requests.length]).toEqual([expect.stringContaining("was not sent"), 0]);
    const stopped = await gravlock(host, ["delegate", "Read on", "--no-verify"]);
    expect(stopped.stdout + stopped.stderr).toContain("has used up its");
    expect(requests.length).toBeLessThan(12);
  });
});
