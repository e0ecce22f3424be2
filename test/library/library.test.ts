import { execFile } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { gravlock } from "../support/in-process.ts";
import { contentsOf, testHost } from "../support/machine.ts";

const PROJECT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs node in the project, where "gravlock" is the built package. It has to end by itself. */
async function node(host, ...args) {
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
    cwd: PROJECT,
    env: host.env,
  });
  expect([stderr, readdirSync(host.tmp)]).toEqual(["", []]);
  return stdout.trimEnd().split("\n");
}

const script = (host, body) =>
  node(
    host,
    "--input-type=module",
    "-e",
    `import { openGate } from "gravlock"; const workspace = ${JSON.stringify(host.cwd)}; ${body}`,
  );
const WRITE =
  'await gate.handle({ name: "write_to_file", args: { TargetFile: "/workspace/a.txt", CodeContent: "new" } });';

test("it exports three values", async () => {
  expect(
    await node(testHost(), "-e", 'import("gravlock").then((all) => console.log(Object.keys(all).join(" ")))'),
  ).toEqual(["GravlockError normalizeToolCall openGate"]);
});

test("a staged run can be applied from the command line", async () => {
  const host = testHost();
  const [run] = await script(
    host,
    `const gate = await openGate({ workspace }); ${WRITE} console.log((await gate.finish()).change); await gate.close();`,
  );
  expect(contentsOf(host.cwd)).toEqual({});
  await gravlock(host, ["apply", run]);
  expect(contentsOf(host.cwd)).toEqual({ "a.txt": "new" });
});

test("a live run that is closed unfinished is cancelled, and can be undone", async () => {
  const host = testHost();
  const [run] = await script(
    host,
    `const gate = await openGate({ workspace, mode: "live" }); ${WRITE} await gate.close(); console.log(gate.run);`,
  );
  expect((await gravlock(host, ["runs", run])).stdout).toContain("cancelled");
  expect(contentsOf(host.cwd)).toEqual({ "a.txt": "new" });
  await gravlock(host, ["undo", run]);
  expect(contentsOf(host.cwd)).toEqual({});
});

test("misuse is a coded error that names the cause", async () => {
  const lines = await script(
    testHost(),
    `const tell = (error) => console.log(error.code, error.reason);
    await openGate({ workspace, mode: "dry" }).catch(tell);
    await openGate({ workspace: workspace + "/nope" }).catch(tell);
    await openGate({ workspace, policy: { web: "maybe" } }).catch(tell);
    const gate = await openGate({ workspace });
    await gate.handle(null).catch(tell);
    await gate.finish({ verify: " " }).catch(tell);
    await gate.finish();
    await gate.handle({ name: "list_dir", args: {} }).catch(tell);
    await gate.close();`,
  );
  expect(lines).toEqual(
    [
      /^invalid_usage openGate: mode/,
      /nope is not a folder/,
      /^invalid_policy policy\.web/,
      /^invalid_usage handle/,
      /^invalid_usage finish: verify: must not be blank/,
      /^invalid_usage This run has ended/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test("a fault of the machine is a coded error too", async () => {
  const host = testHost();
  const body = `
    for (const name of ["TMPDIR", "TEMP"]) process.env[name] = workspace + "/gone";
    await openGate({ workspace, dialect: "antigravity-2026-09" }).catch((error) => console.log(error.code));`;
  expect(await script(host, body)).toEqual(["io_error"]);
});

test.each([
  ["deny", 1],
  ["review", 3],
])(
  "a change that only the program's policy would %s is not applied, whatever its verdict",
  async (rule, status) => {
    const host = testHost();
    const [run, delivery] = await script(
      host,
      `const gate = await openGate({ workspace, policy: { limits: { files: { ${rule}: 1 } } } }); ${WRITE}
    await gate.handle({ name: "write_to_file", args: { TargetFile: "b.txt", CodeContent: "" } });
    await gate.handle({ name: "novel", args: {} });
    console.log(gate.run + "\\n" + (await gate.finish()).delivery); await gate.close();`,
    );
    expect(delivery).toBe("incompatible");
    expect((await gravlock(host, ["apply", run])).status).toBe(status);
    expect(contentsOf(host.cwd)).toEqual({});
  },
);

test("undoing a live run removes the folders that it made, and keeps an empty one that was there", async () => {
  const host = testHost();
  mkdirSync(join(host.cwd, "empty"));
  const [run] = await script(
    host,
    `const gate = await openGate({ workspace, mode: "live" });
    for (const TargetFile of ["empty/made/a.txt", "made/a.txt"])
      await gate.handle({ name: "write_to_file", args: { TargetFile, CodeContent: "" } });
    console.log((await gate.finish()).change); await gate.close();`,
  );
  await gravlock(host, ["undo", run]);
  expect(readdirSync(host.cwd, { recursive: true })).toEqual(["empty"]);
});
