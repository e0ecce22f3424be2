// Runs action.yml's scripts as GitHub's runner would. npm and sudo only log their calls: the bundle is built already.
import { execFile } from "node:child_process";
import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { commandsIn } from "./stand-ins/ci.ts";
import { contentsOf, folderWith } from "./support/machine.ts";
import { finding, reply, repository } from "./tasks/review/repository.ts";

const PROJECT = resolve(import.meta.dirname, "..");
const ACTION = parse(readFileSync(join(PROJECT, "action.yml"), "utf8"));

test("no script has an expression in it", () => {
  expect(ACTION.runs.steps.filter(({ run }) => /\$\{\{/.test(run))).toEqual([]);
});

test("both: a finding fails the job, verify still runs, and inputs stay text", async () => {
  const { host, git, write, commit, requests } = await repository({
    committed: { "my app/a.ts": "const a = 1;\n" },
    model: () => reply(finding()),
  });
  git("update-ref", "refs/remotes/origin/main", "HEAD");
  write({ "my app/a.ts": "const a = 2;\n" });
  commit();
  const { GEMINI_API_KEY: key, ...env } = host.env;
  const verify = `grep -q "a = 2" a.ts && test -z "$GEMINI_API_KEY$KEY" # '$(touch ran)'`;
  const inputs = { run: "both", "working-directory": "my app", "gemini-api-key": key, verify, expect: "fix" };
  const { steps, calls } = await runAction({ ...host, env }, inputs);

  expect(calls).toMatch(new RegExp(`^${PROJECT} npm ci .*\n${PROJECT} npm run build\n$`));
  expect(steps).toMatchObject({
    Review: { status: 1, commands: [{ name: "error", properties: { file: "my app/a.ts", line: "1" } }] },
    Verify: { status: 0, commands: [], summary: expect.stringContaining("delivery: verified") },
  });
  expect(steps.Verify.stdout).toContain(verify);
  expect([requests.length, git("status", "--porcelain")]).toEqual([1, ""]);
});

test("a review with no key, as on a fork, fails and says so", async () => {
  const { host, write } = await repository({ committed: { "a.ts": "1" } });
  write({ "a.ts": "2" });
  const env = { ...host.env, GEMINI_API_KEY: "" };
  const { steps } = await runAction({ ...host, env }, { run: "review", base: "main" });
  expect(Object.keys(steps)).toEqual(["Build gravlock", "Review"]);
  expect(steps.Review).toMatchObject({
    status: 1,
    commands: [{ name: "error", message: expect.stringContaining("GEMINI_API_KEY") }],
  });
});

test("on GitHub's own runners a sandbox is installed, and verify passes nothing without one", async () => {
  const { host } = await repository({
    committed: { "a.js": "1;", "package.json": '{ "scripts": { "test": "node a.js" } }' },
    changed: { "a.js": "2;" },
  });
  const { steps, calls } = await runAction(host, { base: "main" }, { isHosted: true });
  expect(calls).toMatch(/sudo apt-get install .*bubblewrap\n.* sudo sysctl /);
  expect(steps.Verify).toMatchObject({ status: 3, commands: [{ name: "error" }] });
});

test.each([
  [{ run: "all" }, {}, "must be verify, review or both"],
  [{}, { GITHUB_BASE_REF: "" }, "set the input base"],
])("%j in %j is refused before the build", async (inputs, env, cause) => {
  const { steps, calls } = await runAction(
    { cwd: folderWith(), env: { PATH: process.env.PATH, ...env } },
    inputs,
  );
  const commands = [{ name: "error", message: expect.stringContaining(cause) }];
  expect(Object.values(steps)).toMatchObject([{ status: 2, commands }]);
  expect(calls).toBe("");
});

/** The steps that ran, by name, and what npm and sudo were asked to do. */
async function runAction(host, given, { isHosted = false } = {}) {
  const logs = '#!/bin/sh\necho "$PWD $(basename "$0") $*" >> "$(dirname "$0")/calls"\n';
  const bin = folderWith({
    npm: logs,
    sudo: logs,
    ...(isHosted && { bwrap: "#!/bin/sh\nexit 1\n" }),
    calls: "",
  });
  for (const name of readdirSync(bin)) chmodSync(join(bin, name), 0o755);
  const inputs = Object.fromEntries(
    Object.entries(ACTION.inputs).map(([name, input]) => [name, given[name] ?? input.default ?? ""]),
  );
  const filled = (text) => text.replace(/\$\{\{ inputs\.(\S+) \}\}/g, (_, name) => inputs[name]);
  const context = {
    inputs,
    steps: {},
    runner: { os: "Linux", environment: isHosted ? "github-hosted" : "self-hosted" },
    cancelled: () => false,
  };
  const steps = {};
  for (const step of ACTION.runs.steps) {
    const condition = (step.if ?? "true").replace(/^\$\{\{|\}\}$/g, "");
    const isStopped = Object.values(steps).some(({ status }) => status) && !condition.includes("cancelled()");
    if (isStopped || !runInNewContext(condition, context)) continue;
    const folder = folderWith({ summary: "" });
    const env = {
      GITHUB_ACTIONS: "true",
      GITHUB_ACTION_PATH: PROJECT,
      GITHUB_BASE_REF: "main",
      GITHUB_STEP_SUMMARY: join(folder, "summary"),
      ...host.env,
      PATH: bin + delimiter + host.env.PATH,
      ...Object.fromEntries(Object.entries(step.env ?? {}).map(([name, value]) => [name, filled(value)])),
    };
    const cwd = join(host.cwd, filled(step["working-directory"] ?? "."));
    const args = ["--noprofile", "--norc", "-eo", "pipefail", "-c", step.run];
    const {
      code = 0,
      stdout,
      stderr,
    } = await promisify(execFile)(step.shell, args, { cwd, env }).catch((error) => error);
    steps[step.name] = { status: code, stdout, commands: commandsIn(stdout + stderr), ...contentsOf(folder) };
    context.steps[step.id] = { outcome: code ? "failure" : "success" };
  }
  return { steps, calls: contentsOf(bin).calls };
}
