import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { inOrder } from "../stand-ins/model.ts";
import { startRegistry } from "../stand-ins/registry.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { contentsOf, writeFiles } from "../support/machine.ts";
import { BIN, heldModel, hostWith } from "../support/product.ts";
import { sandbox } from "../support/sandbox.ts";

const CART = contentsOf(fileURLToPath(new URL("../../examples/cart", import.meta.url)));
const GUIDED = { ...CART, "AGENTS.md": "Count in cents.\n", "GEMINI.md": "Count in cents.\n" };

const call = (name, args) => ({ call: { name, args } });
const write = (path, text) =>
  call("local_write_to_file", { TargetFile: path, CodeContent: text, Overwrite: true });
const timesIn = (text, words) => text.split(words).length - 1;

test.runIf(sandbox)(
  "Gemini CLI's agent is told the guidance once, and that it can run the tests, which it can",
  async () => {
    const model = inOrder(
      call("run_shell_command", { command: "node --test" }),
      ({ results }) => results[0].output,
    );
    const { host, requests } = await hostWith("gemini", model, { files: GUIDED });
    const { json } = await gravlock(host, ["delegate", "Fix it", "--no-verify", "--json"]);
    expect(timesIn(requests[0].text, "Count in cents.")).toBe(1);
    expect(requests[0].text).toContain("You can run commands");
    expect(json.summary).toContain("takes a discount in percent");
    expect(json.calls).toMatchObject([{ outcome: "executed", exitCode: 1 }]);
  },
);

test("agy is told the guidance, and does not find it in its folder as well", async () => {
  const model = inOrder(call("read_file", { Path: "AGENTS.md" }), "Done.");
  const { host, requests } = await hostWith("agy", model, { files: GUIDED });
  const { json } = await gravlock(host, ["delegate", "Fix it", "--no-verify", "--json"]);
  expect(timesIn(requests[0].text, "Count in cents.")).toBe(1);
  expect(requests[0].text).toContain("You cannot run commands.");
  expect(requests.at(-1).results).toMatchObject([{ isError: true }]);
  expect(json).toMatchObject({ delivery: "no_change", files: [] });
});

describe.skipIf(process.platform === "win32")("installing", () => {
  const manifest = (pad) => JSON.stringify({ dependencies: { pad } });
  const files = { "package.json": "{}", ".gitignore": "node_modules" };
  const verify = "node -e 'require(`pad`)'";

  test("a failure goes back to the agent, and a second check at apply installs too", async () => {
    const { url } = await startRegistry();
    const model = (request) =>
      inOrder(write("package.json", manifest(request.text.includes("pad@9") ? "2" : "9")), "Done.")(request);
    const { host } = await hostWith("api", model, { files, env: { NPM_CONFIG_REGISTRY: url } });
    const { json } = await gravlock(host, ["delegate", "Add pad", "--verify", verify, "--install", "--json"]);
    expect(json).toMatchObject({ delivery: "verified", attempts: 2, files: [{ path: "package.json" }] });
    writeFiles(host.cwd, { "later.js": "" });
    const applied = await gravlock(host, ["apply", json.run]);
    expect(applied).toMatchObject({ status: 0, stdout: expect.stringContaining("(verified)") });
    expect(Object.keys(contentsOf(host.cwd))).toEqual([".gitignore", "later.js", "package.json"]);
  });

  test("a calling model cannot ask for it", async () => {
    const { url, requests } = await startRegistry();
    const model = inOrder(write("package.json", manifest("2")), "Done.");
    const { host } = await hostWith("api", model, { files, env: { NPM_CONFIG_REGISTRY: url } });
    const allow = (more) => ({
      "gravlock/config.json": JSON.stringify({ workspaces: { [host.cwd]: { verify, ...more } } }),
    });
    writeFiles(host.home, allow({}));
    await (await connect(host)).call("delegate", { task: "Add pad", attempts: 1, install: true });
    expect(requests).toEqual([]);
    writeFiles(host.home, allow({ install: true }));
    const { text } = await (await connect(host)).call("delegate", { task: "Add pad" });
    expect(text).toMatch(/delivery: verified.*install: npm install .* passed/s);
  });
});

test.runIf(process.platform === "linux")(
  "a terminal sees the step, files, tests and time, and then none of it",
  async () => {
    const { model, release } = heldModel();
    const { host } = await hostWith("api", inOrder(write("a.txt", "a"), model), { files: { "b.txt": "" } });
    const line = `"${process.execPath}" "${BIN}" delegate Add --verify "test -f a.txt"`;
    const terminal = spawn("script", ["-qec", line, "/dev/null"], { cwd: host.cwd, env: host.env });
    const closed = once(terminal, "close");
    let screen = "";
    terminal.stdout.setEncoding("utf8").on("data", (text) => {
      screen += text;
    });
    const progress = /\d:\d\d · edited a\.txt · before: 0 pass, 1 fail · \w/;
    await expect.poll(() => screen, { timeout: 60_000 }).toMatch(progress);
    release("Done.");
    await closed;
    expect(screen).toContain("tests: 1 pass, 0 fail · Running test -f a.txt…");
    const left = screen.split("\r\n").map((row) => row.split("\r\x1b[K").at(-1));
    expect(left.join("\n")).toMatch(/^delivery: /m);
    expect(left.join("\n")).not.toContain(" · Running");
    expect(left.join("\n")).not.toContain("\x1b[?7");
  },
);

test("a plan is a success on both faces, and `runs` shows its words, made safe", async () => {
  const model = ({ text }) => (text.includes("hopeless") ? "UNFINISHED: no way" : "My plan.");
  const { host } = await hostWith("api", model, { files: CART });
  const plan = (task) => gravlock(host, ["delegate", task, "--approval-mode", "plan"]);
  expect(await (await connect(host)).call("delegate", { task: "Split", approvalMode: "plan" })).toMatchObject(
    {
      isError: false,
      text: expect.stringContaining("My plan."),
    },
  );
  expect((await plan("hopeless")).status).toBe(1);
  const piped = await plan(`Use\x1b[2J\u202e\n ghp_${"a1B2c3".repeat(6)} ${"more ".repeat(50)}`);
  expect(piped.status).toBe(0);
  expect(piped.stderr).not.toContain("\r");
  const [, newest] = (await gravlock(host, ["runs"])).stdout.split("\n");
  expect(newest).toMatch(/ {2}Use \[gravlock-redacted:[\w-]+\] more[ more]*…$/);
  const { runtimes } = JSON.parse((await gravlock(host, ["metrics", "--json"])).stdout);
  expect(runtimes).toMatchObject([{ judged: 3, delivered: 2 }]);
});

test("a usage error counts against no model", async () => {
  const { host } = await hostWith("api", () => "Yes.");
  await gravlock(host, ["ask", "Is it?"]);
  for (const args of [
    ["--files", "missing.js"],
    ["--no-verify", "--expect", "fix"],
    ["--workspace", join(host.cwd, "no")],
  ])
    expect((await gravlock(host, ["delegate", "Fix it", ...args])).status).not.toBe(0);
  const { runtimes } = (await gravlock(host, ["metrics", "--json"])).json;
  expect(runtimes.flatMap(({ deliveryRate }) => deliveryRate ?? [])).toEqual([1]);
  expect(runtimes.reduce((sum, { byStatus }) => sum + (byStatus.error ?? 0), 0)).toBeGreaterThan(1);
});
