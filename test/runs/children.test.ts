import { once } from "node:events";
import { expect, test } from "vitest";
import { openConversation } from "../../src/conversation/index.ts";
import { GravlockError } from "../../src/core/errors.ts";
import { verifyChain } from "../../src/ledger/verify.ts";
import { setRollout } from "../../src/rollout/controls.ts";
import { healthOf } from "../../src/rollout/guard.ts";
import { readRollout } from "../../src/rollout/switch.ts";
import { Budget } from "../../src/runs/budget.ts";
import { requestCancel } from "../../src/runs/check-in.ts";
import { perform } from "../../src/runs/run.ts";
import { ask } from "../../src/tasks/ask/index.ts";
import { exported } from "../ledger/ledgers.ts";
import { servicesOf } from "../support/gate.ts";
import { setUp, testHost, writeFiles } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

const part = (label = "part 1") => ({ kind: "ask", label });
const broken = new GravlockError("backend_failed", "It broke.", "Try again.");
const untilStopped = async ({ signal }) => {
  if (!signal.aborted) await once(signal, "abort");
  signal.throwIfAborted();
};
const say = async (run, text = "hi") =>
  (await openConversation(run, {})).send(async () => ({
    text,
    media: [],
    access: { kind: "none" },
    notices: [],
  }));

/** Performs a run, and gives its ending with all that is on record for it. */
async function recorded(host, work, options = {}) {
  const services = servicesOf(host);
  const ending = await perform(services, { kind: "ask", workspace: host.cwd, ...options }, work);
  const ledger = await services.ledger();
  const [row, children] = [await ledger.runs.get(ending.run), await ledger.runs.descendants([ending.run])];
  return { ...ending, ledger, row, children };
}

test("a child gives its result or its error, and is a run of its own in its parent's workspace", async () => {
  const host = testHost();
  const { result, run, children, ledger } = await recorded(
    host,
    async (run) => {
      run.opened.add("attached");
      const seen = await run.child(part(), async ({ workspace, roots, opened }) => [
        workspace,
        roots,
        ...opened,
      ]);
      const failing = (child) => child.child(part("inner"), () => Promise.reject(broken));
      return [seen, await run.child({ ...part("outer"), from: "earlier" }, failing).catch((error) => error)];
    },
    { roots: ["/root"] },
  );
  expect(result).toEqual([[host.cwd, ["/root"], "attached"], broken]);
  expect(children).toMatchObject([
    { parent: run, label: "part 1", status: "done" },
    { parent: run, label: "outer", from: "earlier", status: "error", code: "backend_failed" },
    { parent: children[1].id, label: "inner", status: "error" },
  ]);
  expect(await ledger.runs.list()).toMatchObject([{ id: run, status: "done" }]);
  expect(await verifyChain(ledger.events.export())).toEqual({ events: 8, problems: [] });
});

test("usage adds up, also from a child that fails, and each token is on record once", async () => {
  const { result, row, children } = await recorded(testHost(), async (run) => {
    run.addSpending({ usage: { input: 1, output: 1 }, cost: null });
    const failing = async (child) => {
      await child.child(part(), async (inner) =>
        inner.addSpending({ usage: { input: 100, output: 0, cached: 40 }, cost: null }),
      );
      child.addSpending({ usage: { input: 10, output: 10 }, cost: null });
      throw broken;
    };
    await run.child(part(), failing).catch(() => {});
    return run.usage;
  });
  expect(result).toEqual({ input: 111, output: 11, cached: 40 });
  expect([row, ...children].map(({ usage }) => usage.input)).toEqual([1, 10, 100]);
});

test("notices reach the parent once, and progress under the child's label with none of its text", async () => {
  const events = [];
  const work = async (child) => {
    child.notify("Mind this.");
    child.status("Reading");
    for (const delta of ["a", "b"]) child.emit({ type: "text", delta });
    child.emit({ type: "reset" });
    child.emit({ type: "text", delta: "c" });
  };
  const { notices, children, ledger } = await recorded(
    testHost(),
    async (run) => {
      for (const label of ["one", "two"]) await run.child(part(label), work);
    },
    { onEvent: (event) => events.push(event) },
  );
  expect(notices).toEqual(["Mind this."]);
  expect(new Set(events.map(({ type, message }) => `${type} ${message}`))).toEqual(
    new Set(["one", "two"].flatMap((at) => [`status ${at}: Reading`, `status ${at}: Receiving the answer`])),
  );
  expect(JSON.parse(await ledger.runs.content(children[0], "result")).pages).toEqual(["c"]);
});

test("a cancel from another process ends every child, and the parent after them", async () => {
  const host = testHost();
  const { error, run, children, ledger } = await recorded(host, async (run) => {
    const all = Array.from({ length: 12 }, () =>
      run.child(part(), (child) => child.child(part(), untilStopped)),
    );
    await requestCancel(await servicesOf(host).ledger(), run.id);
    await Promise.all(all);
  });
  expect(error.code).toBe("cancelled");
  expect(children.map(({ status }) => status)).toEqual(Array(24).fill("cancelled"));
  expect((await exported(ledger)).at(-2)).toMatchObject({ run, body: { type: "finished" } });
});

test("a parent that is done stops the children that it left running, and starts no more", async () => {
  const { result, children, row } = await recorded(testHost(), async (run) => {
    run.child(part(), untilStopped).catch(() => {});
    return run;
  });
  expect([row.status, ...children.map(({ status }) => status)]).toEqual(["done", "cancelled"]);
  await expect(result.child(part(), async () => {})).rejects.toMatchObject({ code: "cancelled" });
});

test("with no ledger children still work, and that is said once", async () => {
  const host = testHost();
  writeFiles(host.cwd, { file: "" });
  host.env.GRAVLOCK_HOME = `${host.cwd}/file`;
  const both = (run) => Promise.all([1, 2].map((value) => run.child(part(), async () => value)));
  expect(await perform(servicesOf(host), { kind: "ask", workspace: undefined }, both)).toMatchObject({
    result: [1, 2],
    notices: [expect.stringContaining("This run is not on record")],
  });
});

test("a child's session can be taken up by its id, but is not the workspace's latest", async () => {
  const { host } = await hostWith("api", () => "ok");
  const { session, row, children, ledger } = await recorded(host, (run) => run.child(part(), say));
  expect([session, await ledger.sessions.latest(host.cwd)]).toEqual([undefined, undefined]);
  expect(await ledger.sessions.get(children[0].session)).toMatchObject({ backend: "api" });
  expect(row).toMatchObject({ runtime: children[0].runtime, agentStatus: "completed" });
});

test("children draw on one budget, and a request is not sent once it is gone", async () => {
  const { host, requests } = await hostWith("api", () => "ok".repeat(1000), { config: { maxTokens: 1500 } });
  const { error, notices } = await recorded(host, async (run) => {
    for (const _ of [1, 2, 3]) await run.child(part(), (child) => say(child, "x".repeat(1200)));
  });
  expect(error).toMatchObject({ code: "limit_reached", reason: expect.stringContaining("1,500 tokens") });
  expect(requests).toHaveLength(2);
  expect(notices).toEqual([expect.stringContaining("past its limit of 1,500 tokens")]);
});

test("by default the largest review fits the budget, and one turn is held to 5 million tokens", () => {
  const budget = new Budget(setUp().settings, new Date());
  const runaway = new Budget(setUp().settings, new Date()).forTurn({ backend: "agent" });
  for (let request = 0; request < 24 * 2; request++) {
    const allowance = budget.forTurn({ backend: "agent" });
    allowance.requireSome();
    allowance.spend({ input: 1_000_000, output: 40_000 });
  }
  runaway.spend({ input: 5_000_000, output: 0 });
  expect(() => runaway.requireSome()).toThrow("One turn has used up its 5,000,000 tokens.");
});

test("a try that is followed by another is a child, and any other is the run's own", async () => {
  const moves = [{ fail: "quota" }, "from Flash", "at once", { fail: "quota" }];
  const { host } = await hostWith("api", () => moves.shift());
  const asked = (model) => recorded(host, (run) => ask({ prompt: "hi", model }, run));
  const { row, children, ledger } = await asked("pro");
  const [{ runtime }] = children;
  expect(children).toMatchObject([{ kind: "try", label: `try on ${runtime}`, code: "quota_exhausted" }]);
  expect(await ledger.figures()).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ runtime, runs: 0, judged: 0, failedTries: 1 }),
      expect.objectContaining({ runtime: row.runtime, runs: 1, delivered: 1, inputTokens: row.usage.input }),
    ]),
  );
  expect(await asked("flash")).toMatchObject({ row: { status: "done" }, children: [] });
  expect(await asked("flash")).toMatchObject({ row: { code: "quota_exhausted" }, children: [] });
});

test("the tokens of a turn that fails are on record", async () => {
  const { host } = await hostWith("api", () => "");
  const { row } = await recorded(host, say);
  expect(row).toMatchObject({ code: "empty_answer", usage: { input: expect.any(Number) } });
});

test("a rollout gives all of a request to one cohort, and its guard counts it once", async () => {
  const { host, requests } = await hostWith("api", () => "ok");
  const ledger = await servicesOf(host).ledger();
  const [stable, candidate] = ["api:gemini-4-hydrogen", "api:gemini-4-neon"];
  await setRollout(ledger, { stable, candidate, phase: "canary", percent: 100 }, { by: "test", now: 0 });
  await recorded(host, (run) => Promise.all([1, 2, 3].map(() => run.child(part(), say))));
  expect(requests.map(({ model }) => `api:${model}`)).toEqual([candidate, candidate, candidate]);
  expect(await healthOf(ledger, (await readRollout(ledger)).trial)).toEqual({ runs: 1, wentWrong: 0 });
  const [figures] = await ledger.figures({ cohort: "candidate" });
  expect(figures).toMatchObject({ runtime: candidate, runs: 1, completed: 1, delivered: 1 });
  expect(figures.inputTokens).toBe((await ledger.figures())[0].inputTokens);
});
