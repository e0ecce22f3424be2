import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { startGeminiApi } from "../test/stand-ins/gemini-api/index.ts";
import { PROJECT } from "./bundle.ts";

// Uses gravlock in the folder named on the command line, where check-package.sh has installed it.

const user = resolve(process.argv[2] ?? "");
const model = await startGeminiApi(({ text }) => /export class (\w+)/.exec(text)?.[1] ?? "nothing");
const env = { PATH: process.env.PATH, GRAVLOCK_HOME: join(user, "home"), ...model.env };
const run = async (command: string, args: string[], cwd = user) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;
const gravlock = (...args: string[]) =>
  run(join(user, "node_modules/.bin/gravlock"), args, join(user, "examples/cart"));

try {
  cpSync(join(PROJECT, "examples"), join(user, "examples"), { recursive: true });
  assert.equal(await gravlock("ask", "Which class is in @src?"), "CartError\n");

  const calls = [
    { name: "grep_search", args: { SearchPath: ".", Query: "CartError" } },
    { name: "write_to_file", args: { TargetFile: "a.txt", CodeContent: "a" } },
  ];
  writeFileSync(join(user, "run.json"), JSON.stringify(calls));
  const report = JSON.parse(
    await gravlock("replay", "../../run.json", "--verify", "test -f a.txt", "--json"),
  );
  assert.deepEqual([report.delivery, report.calls[0].outcome], ["verified", "executed"]);

  assert.match(await run(process.execPath, ["examples/library/gate.js"]), /verified/);
  const typed = `
    import { type Delivery, normalizeToolCall, openGate } from "gravlock";
    const gate = await openGate({ workspace: ".", policy: { web: "deny" } });
    export const delivery: Delivery | null = (await gate.finish()).delivery;
    // @ts-expect-error: if the types were missing, any dialect would do
    normalizeToolCall({ name: "Read", args: {} }, { dialect: "unheard-of" });`;
  writeFileSync(join(user, "typed.ts"), typed);
  await run(join(PROJECT, "node_modules/.bin/tsc"), [
    "--strict",
    "--noEmit",
    "--module",
    "nodenext",
    "typed.ts",
  ]);
} finally {
  await model.close();
}
