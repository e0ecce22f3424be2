import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { remove, replace, runCalls, write } from "../support/changes.ts";
import { gravlock } from "../support/in-process.ts";
import { contentsOf, testHost, writeFiles } from "../support/machine.ts";

const policy = {
  paths: [
    { match: "db", decision: "review", reason: "it holds data" },
    { match: "*.sql", decision: "deny" },
  ],
  limits: { lines: { review: 3 } },
  commands: [{ prefix: "terraform apply", decision: "deny" }],
  functions: [{ name: "deploy", decision: "review" }],
};

function project() {
  const files = {
    "a.txt": "one\n",
    "gen.ts": "// @generated\n",
    ".gravlock.json": JSON.stringify({ policy }),
  };
  const host = testHost({ files });
  return { host, check: (...args) => gravlock(host, ["policy", "check", ...args]) };
}

test.each([
  ["read", "db/x.sql", 0, "default"],
  ["read", ".env", 1, "built-in: secrets"],
  ["write", "a.txt/under-a-file", 0, "default"],
  ["write", "gen.ts", 3, "default: generated marker"],
  ["write", "../x", 1, "built-in: boundary"],
  ["command", "ls && terraform apply", 1, ".gravlock.json: commands[0]"],
  ["function", "deploy", 3, ".gravlock.json: functions[0]"],
])("%s %s exits with %i, by the rule %s", async (kind, subject, status, rule) => {
  expect(await project().check(kind, subject, "--json")).toMatchObject({ status, json: { rule } });
});

test("every matching rule is listed, after the one that decided", async () => {
  expect((await project().check("write", "db/x.sql")).stdout).toMatch(
    /^deny: .*\nDecided by \.gravlock\.json: paths\[1\]\nAlso matching:\n +review .*paths\[0\].*it holds data\.\n$/,
  );
});

test.skipIf(process.platform === "win32")(
  "a call is judged as the gate judges it, and is not performed",
  async () => {
    const { host, check } = project();
    symlinkSync(host.home, join(host.cwd, "out"));
    symlinkSync("a.txt", join(host.cwd, "AGENTS.md"));
    const calls = [
      write("/workspace/b.txt", "x\n"),
      write("long.txt", "x\n".repeat(4)),
      write("out/x", "x"),
      write("AGENTS.md", "x"),
      replace("gen.ts", "@generated", "mine"),
      remove("out"),
      { name: "view_file", args: { AbsolutePath: ".git/config" } },
      { name: "execute_bash", args: { command: "cat /workspace/.env" } },
    ];
    const before = contentsOf(host.cwd);
    const answers = [];
    for (const call of calls) answers.push(await check("call", JSON.stringify(call), "--json"));
    const judged = (await runCalls(host, calls, { mode: "shadow" })).calls.map(({ decision }) => decision);
    expect(answers.map(({ json }) => json)).toMatchObject(judged);
    expect(judged.map(({ verdict }) => verdict).join(" ")).toBe(
      "allow review deny deny review allow deny deny",
    );
    expect(contentsOf(host.cwd)).toEqual(before);
  },
);

test("an edit that would not fit is judged by its path, with a notice", async () => {
  const call = { name: "replace", args: { file_path: "a.txt", old_string: "absent", new_string: "x" } };
  expect(await project().check("call", JSON.stringify(call), "--dialect", "gemini-cli")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("Only the path was judged"),
  });
});

test("a broken policy or a call that is not JSON exits with 2", async () => {
  const { host, check } = project();
  expect((await check("call", "{name")).status).toBe(2);
  writeFiles(host.cwd, { ".gravlock.json": '{\n"policy": 3}' });
  expect(await check("read", "a.txt")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^invalid_policy.*\.gravlock\.json/),
  });
});
