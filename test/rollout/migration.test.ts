import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { BASIC_SUITE } from "../../src/admin/rollout/basic-suite.ts";
import { inOrder } from "../stand-ins/model.ts";
import { ruleOn } from "../support/changes.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { testHost } from "../support/machine.ts";
import { hasPostgres, postgresUrl } from "../support/postgres.ts";
import { hostWith, idIn } from "../support/product.ts";
import { sandbox } from "../support/sandbox.ts";

const [OLD, NEW] = ["agent:antigravity-preview-05-2026", "agent:antigravity-preview-09-2026"];
const PAIR = ["--stable", OLD, "--candidate", NEW];
const ALL = ["--phase", "canary", "--percent", "100"];

const rollout = async (host, ...args) => (await gravlock(host, ["rollout", ...args, "--json"])).json;
async function figuresOf(host) {
  const { runtimes } = (await gravlock(host, ["metrics", "--json"])).json;
  return Object.fromEntries(runtimes.map((figures) => [figures.runtime, figures]));
}

const oldWrite = (path, content) => ({ name: "write_file", args: { path, content } });
const newWrite = (path, content) => ({
  name: "write_to_file",
  args: { TargetFile: path, CodeContent: content, Overwrite: true },
});
const LIST = { name: "code_execution", args: { command: "ls" } };
const UNKNOWN = { name: "teleport_file", args: {} };

/** One host program that stays up throughout, and opens a gate for each line that it is sent. */
function startHostProgram(host) {
  const source = `
    import { createInterface } from "node:readline";
    import { openGate } from "gravlock";
    for await (const line of createInterface(process.stdin)) {
      const { calls, options } = JSON.parse(line);
      const gate = await openGate({ workspace: ${JSON.stringify(host.cwd)}, ...options });
      for (const call of calls) await gate.handle(call);
      const report = await gate.finish({ agentStatus: "completed", verify: "test -f a.txt" });
      await gate.close();
      console.log(JSON.stringify({ runtime: gate.runtime, dialect: gate.dialect, ...report }));
    }`;
  const cwd = fileURLToPath(new URL("../..", import.meta.url));
  const child = spawn(process.execPath, ["--input-type=module", "-e", source], {
    cwd,
    env: host.env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async (calls, options = {}) => {
    child.stdin.write(`${JSON.stringify({ calls, options })}\n`);
    return JSON.parse((await replies.next()).value);
  };
}

test.for(["SQLite", "PostgreSQL"])(
  "on %s, a running gate goes from one dialect to the next, and back by itself",
  async (store, { skip }) => {
    skip(store === "PostgreSQL" && !hasPostgres);
    const host = testHost({
      env: store === "PostgreSQL" ? { GRAVLOCK_LEDGER_URL: await postgresUrl() } : {},
    });
    const runGate = startHostProgram(host);

    await rollout(host, "set", ...PAIR, "--phase", "shadow");
    expect(await runGate([LIST, oldWrite("a.txt", "1")])).toMatchObject({
      runtime: OLD,
      dialect: "antigravity-2026-05",
      delivery: "verified",
    });
    expect(await runGate([newWrite("a.txt", "1")])).toMatchObject({ delivery: "incompatible", files: [] });
    const [, first] = (await gravlock(host, ["runs", "--json"])).json.runs;
    expect((await gravlock(host, ["runs", first.run])).stdout).toMatch(
      new RegExp(`write_file.*${NEW}: unknown_tool`),
    );
    expect(await figuresOf(host)).toMatchObject({
      [OLD]: {
        runs: 2,
        completed: 2,
        calls: 3,
        unknownTools: 1,
        byDelivery: { verified: 1, incompatible: 1 },
      },
      [NEW]: { runs: 0, calls: 0, shadowAgreements: 1, shadowDisagreements: 2 },
    });

    const canary = await rollout(host, "set", ...ALL, "--min-runs", "4", "--max-failure-percent", "25");
    expect(canary.notices).toEqual([expect.stringContaining("without a passed check")]);
    for (const _ of [1, 2]) {
      expect(await runGate([newWrite("a.txt", "1")])).toMatchObject({
        runtime: NEW,
        dialect: "antigravity-2026-09",
        delivery: "verified",
      });
    }
    expect(await runGate([oldWrite("a.txt", "1")])).toMatchObject({
      delivery: "verified",
      notices: expect.arrayContaining([expect.stringContaining(`${OLD} read them`)]),
    });
    expect(await rollout(host, "status")).toMatchObject({
      phase: "canary",
      trial: { runs: 3, wentWrong: 1 },
    });

    const last = await runGate([UNKNOWN]);
    expect(last).toMatchObject({
      delivery: "incompatible",
      notices: [expect.stringContaining("rolled itself back")],
    });
    expect(await runGate([oldWrite("a.txt", "1")])).toMatchObject({ runtime: OLD, delivery: "verified" });
    const status = await rollout(host, "status");
    expect(status).toMatchObject({
      phase: "stable",
      candidate: null,
      lastRollback: { runtime: NEW, by: "gravlock", why: expect.stringContaining("2 of its last 4") },
    });
    expect(status.dialects).toMatchObject([
      { dialect: "antigravity-2026-05", inUse: true },
      { dialect: "antigravity-2026-09", inUse: false },
    ]);
    expect(await figuresOf(host)).toMatchObject({
      [OLD]: { runs: 3, rollbacks: 0 },
      [NEW]: {
        runs: 4,
        completed: 4,
        unknownTools: 1,
        rollbacks: 1,
        byDelivery: { verified: 3, incompatible: 1 },
      },
    });
    expect((await gravlock(host, ["queue"])).stdout).toContain("teleport_file");
    expect((await gravlock(host, ["ledger", "verify"])).status).toBe(0);
  },
);

test("set to queue, a call that the candidate cannot read is run by nobody", async () => {
  const host = testHost();
  await rollout(host, "set", ...PAIR, ...ALL, "--on-unreadable", "queue");
  const report = await startHostProgram(host)([oldWrite("a.txt", "1")]);
  expect(report).toMatchObject({ delivery: "incompatible", files: [] });
  expect((await gravlock(host, ["queue"])).stdout).toContain(`${report.run}-1`);
});

test("a host's conversation stays in its cohort when the share changes, and a named dialect stays out", async () => {
  const host = testHost();
  const runGate = startHostProgram(host);
  await rollout(host, "set", ...PAIR, "--phase", "canary", "--percent", "0");
  expect((await runGate([], { conversation: "early" })).runtime).toBe(OLD);
  await rollout(host, "set", "--percent", "100");
  expect((await runGate([], { conversation: "early" })).runtime).toBe(OLD);
  expect((await runGate([], { conversation: "late" })).runtime).toBe(NEW);
  expect(await runGate([], { dialect: "claude-code" })).toMatchObject({
    runtime: null,
    dialect: "claude-code",
    notices: [expect.stringContaining("no part of the trial")],
  });
});

test("status says what the candidate made of the calls, even where the host names the stable dialect", async () => {
  const host = testHost({ files: { ".gravlock.json": ruleOn("locked.txt", "deny") } });
  await rollout(host, "set", ...PAIR);
  const calls = [
    oldWrite("a.txt", "1"),
    oldWrite("b.txt", "1"),
    newWrite("a.txt", "1"),
    newWrite("locked.txt", "1"),
    { name: "view_file", args: {} },
  ];
  const { run, files } = await startHostProgram(host)(calls, { dialect: "antigravity-2026-05" });
  expect(files).toHaveLength(2);
  expect((await rollout(host, "status")).trial.findings).toEqual([
    { tool: "write_file", remark: "unknown_tool", calls: 2, run },
    { tool: "write_to_file", remark: "read differently", calls: 1, run },
    { tool: "write_to_file", remark: expect.stringContaining("policy says deny"), calls: 1, run },
    { tool: "view_file", remark: "AbsolutePath: missing", calls: 1, run },
  ]);
  expect((await gravlock(host, ["rollout", "status"])).stdout).toMatch(
    /^write_file +unknown_tool +2 +\w{16}$/m,
  );
});

test("a caller's own slip does not count against the candidate, and a backend that is missing does", async () => {
  const { host } = await hostWith("api", () => "Yes.", { env: { GRAVLOCK_MODEL: "gemini-4-argon" } });
  await rollout(host, "set", "--stable", "api:flash", "--candidate", "api:pro", ...ALL, "--min-runs", "1");
  const { call } = await connect(host);
  expect((await call("ask-gemini", { prompt: "Well?", files: ["absent.txt"] })).text).toContain("not_found");
  expect((await gravlock(host, ["ask", "Well?"])).stderr).toContain("The rollout chose api:pro, in place of");
  expect((await rollout(host, "status")).trial).toMatchObject({
    runs: 1,
    wentWrong: 0,
    figures: [{ runtime: "api:pro", delivered: 1 }],
  });
  await rollout(host, "set", "--candidate", "gemini", ...ALL, "--min-runs", "1");
  expect((await gravlock(host, ["ask", "Well?"])).stderr).toMatch(/rolled itself back.*not_installed/s);
});

test("a rollout does not put agy on a personal sign-in to work", async () => {
  const { host, requests } = await hostWith("agy", () => "Yes.", { faults: { signIn: "google" } });
  delete host.env.GRAVLOCK_BACKEND;
  await rollout(host, "set", "--stable", "api", "--candidate", "agy", ...ALL);
  expect((await gravlock(host, ["ask", "Well?"])).stderr).toContain("suspend the account");
  expect(requests).toEqual([]);
});

test("set says what it had to assume, and what it will not act on yet", async () => {
  const host = testHost();
  expect(
    (await rollout(host, "set", "--stable", NEW, "--candidate", "agent:next", "--percent", "5")).notices,
  ).toEqual([
    expect.stringContaining("does not know agent:next"),
    expect.stringContaining("--percent has no effect"),
  ]);
  expect(await rollout(host, "set", ...PAIR, "--phase", "canary")).toMatchObject({ percent: 10 });
});

/** How each task of the built-in suite is done, as whole files. */
const SOLUTIONS = [
  (files) => ({
    "fixtures/plans.json": files["fixtures/plans.json"].replace('"team", "seats": 5', '"team", "seats": 8'),
  }),
  () => ({
    "test/slug.test.cjs": 'require("node:assert").equal(require("../src/slug.cjs").slug("A b"), "a-b");\n',
  }),
  (files) =>
    Object.fromEntries(
      ["src/slug.cjs", "src/link.cjs"].map((path) => [
        path,
        files[path].replace(/\bslug\b(?!\.)/g, "toSlug"),
      ]),
    ),
];

/** An agent that does its tasks in the dialect of its id, until `state.candidateDoes` says otherwise. */
function agentOf(state) {
  return (request) => {
    const isOld = request.model.includes("05");
    const local = ({ name, args }) => ({ call: { name: `local_${name}`, args } });
    if (!isOld && state.candidateDoes) return inOrder(...state.candidateDoes.map(local), "Done.")(request);
    const at = BASIC_SUITE.findIndex(({ task }) => request.text.includes(task));
    if (at === 3)
      return inOrder(
        local({ name: "code_execution", args: { command: "node stamp.cjs" } }),
        "Done.",
      )(request);
    const files = SOLUTIONS[at]?.(BASIC_SUITE[at].files) ?? { "a.txt": "1" };
    return inOrder(
      ...Object.entries(files).map(([path, text]) => local((isOld ? oldWrite : newWrite)(path, text))),
      "Done.",
    )(request);
  };
}

test.skipIf(!sandbox)(
  "delegate goes from one agent id to the next through shadow, check and canary, and rolls back",
  async () => {
    const state = {};
    const { host, requests } = await hostWith("agent", agentOf(state));
    const { call } = await connect(host);
    const delegate = async () =>
      (await call("delegate", { task: "Write a.txt", verify: "test -f a.txt" })).text;

    await rollout(host, "set", ...PAIR, "--phase", "shadow");
    expect(await delegate()).toMatch(/^delivery: verified.*model: antigravity-preview-05-2026/ms);
    expect(requests.map(({ model }) => `agent:${model}`)).toEqual([OLD, OLD]);
    expect(await figuresOf(host)).toMatchObject({
      [OLD]: { runs: 1, verifyPassed: 1 },
      [NEW]: { runs: 0, shadowDisagreements: 1 },
    });

    const check = await rollout(host, "check");
    const passed = { stable: { result: "passed" }, candidate: { result: "passed" }, sameChange: true };
    expect(check).toMatchObject({ passed: true, tasks: [passed, passed, passed, passed] });
    expect(readdirSync(check.tasks[3].candidate.bundle)).toEqual(
      expect.arrayContaining(["calls.jsonl", "change.diff", "test-result.txt"]),
    );
    expect(await figuresOf(host)).toMatchObject({
      [OLD]: { runs: 5, evidenceComplete: 5 },
      [NEW]: { runs: 4, verifyPassed: 4 },
    });

    expect((await rollout(host, "status")).trial.figures).toMatchObject([{ runs: 1 }, { runs: 0 }]);

    expect((await rollout(host, "set", ...ALL, "--min-runs", "2")).notices).toEqual([]);
    expect(await delegate()).toMatch(/^delivery: verified.*model: antigravity-preview-09-2026/ms);
    state.candidateDoes = [UNKNOWN];
    expect(await delegate()).toMatch(/rolled itself back.*^delivery: incompatible/ms);
    expect(await delegate()).toMatch(/^delivery: verified.*model: antigravity-preview-05-2026/ms);
    expect(await figuresOf(host)).toMatchObject({
      [OLD]: { runs: 6 },
      [NEW]: { runs: 6, unknownTools: 1, rollbacks: 1 },
    });
  },
);

test("a candidate that only claims success fails every task of the check", async () => {
  const { host } = await hostWith("agent", agentOf({ candidateDoes: [newWrite("notes.txt", "Done.")] }));
  await rollout(host, "set", ...PAIR);
  const { status, stdout } = await gravlock(host, ["rollout", "check"]);
  expect(status).toBe(1);
  expect(stdout.match(/candidate: The check `node check.cjs` failed/g)).toHaveLength(sandbox ? 4 : 3);
  expect((await rollout(host, "set", ...ALL)).notices).toHaveLength(1);
});

test("a conversation keeps its runtime as the share changes, and leaves one that is rolled back", async () => {
  const { host } = await hostWith("api", ({ model }) => model);
  const { call } = await connect(host);
  const ask = async (args = {}) => (await call("ask-gemini", { prompt: "hi", ...args })).text;
  await rollout(host, "set", "--stable", "api:gemini-3.8-flash", "--candidate", "api:gemini-4-neon", ...ALL);
  const session = idIn(await ask(), "session");
  await rollout(host, "set", "--percent", "0");
  expect(await ask()).toContain("response:\ngemini-3.8-flash");
  expect(await ask({ session })).toContain("response:\ngemini-4-neon");
  expect(await ask({ model: "gemini-4-argon" })).toContain("response:\ngemini-4-argon");
  await rollout(host, "rollback", "--reason", "too slow");
  expect(await ask({ session })).toMatch(/was rolled back.*response:\ngemini-3\.8-flash/s);
});

test.each([
  [{ a: "", "a/b": "" }, [], "both a file and a folder"],
  [{ "a/": "" }, [], "files"],
  [{ a: "" }, ["--out", "suite.json"], "not an empty folder"],
])("a check with the files %j and %j is refused before any run", async (files, args, words) => {
  const suite = JSON.stringify({ tasks: [{ name: "t", task: "Do it", verify: "exit 0", files }] });
  const host = testHost({ files: { "suite.json": suite } });
  expect((await gravlock(host, ["rollout", "check", "suite.json", ...args])).stderr).toContain(words);
});

test("a second rollback goes past the last trial only if it names the runtime", async () => {
  const host = testHost();
  await rollout(host, "set", ...PAIR);
  await rollout(host, "promote");
  await rollout(host, "set", "--candidate", "api:pro");
  expect(await rollout(host, "rollback")).toMatchObject({ stable: NEW, candidate: null });
  expect(await rollout(host, "rollback")).toMatchObject({ error: { code: "not_applicable" } });
  expect(await rollout(host, "rollback", "api:pro")).toMatchObject({ error: { code: "conflict" } });
  expect(await rollout(host, "rollback", NEW)).toMatchObject({ stable: OLD });
});

test("a promotion can be taken back, and a rollout ended", async () => {
  const host = testHost();
  await rollout(host, "set", ...PAIR);
  expect(await rollout(host, "promote")).toMatchObject({
    phase: "stable",
    stable: NEW,
    notices: [expect.stringContaining("without a passed check")],
  });
  expect(await rollout(host, "rollback")).toMatchObject({ stable: OLD, lastRollback: { runtime: NEW } });
  expect(await rollout(host, "rollback")).toMatchObject({ error: { code: "not_applicable" } });
  expect(await rollout(host, "clear")).toMatchObject({ phase: "off", stable: null });
});

test.each([
  [["--candidate", NEW], "needs --stable"],
  [["--stable", "gpt:5", "--candidate", NEW], "unknown backend"],
  [["--stable", NEW, "--candidate", NEW], "its own candidate"],
  [[...PAIR, "--percent", "150"], "percent"],
])("set %j is bad usage", async (args, words) => {
  expect(await gravlock(testHost(), ["rollout", "set", ...args])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(words),
  });
});
