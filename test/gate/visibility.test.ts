import { describe, expect, test } from "vitest";
import { stageFor } from "../../src/gate/areas/stage.ts";
import { gateFor, scopeOf } from "../../src/runs/gate.ts";
import { gather } from "../../src/runs/gather.ts";
import { Run } from "../../src/runs/run.ts";
import { servicesOf, testGate } from "../support/gate.ts";
import { contentsOf, testHost } from "../support/machine.ts";
import { sandbox } from "../support/sandbox.ts";

const FILES = {
  ".gitignore": ".env*\nlocal/\nnode_modules\nvendor\n",
  ".gravlockignore": "hidden*\nnode_modules\n",
  ...{ ".env": "a", ".env.test": "b", "local/a.yml": "c", "local/b.yml": "d", "local/c.pem": "e" },
  ...{ "hidden.txt": "f", "denied.txt": "g", "vendor/lib.js": "h", "vendor/hidden.js": "i", "a.js": "j" },
};
const DENY = { paths: [{ match: "denied.txt", on: "read", decision: "deny" }] };

async function runWith(config = {}, files = FILES) {
  const host = testHost({ files, config: { policy: DENY, ...config } });
  const run = new Run(servicesOf(host), { kind: "test", workspace: host.cwd });
  await run.start();
  const staged = async (options = {}) => {
    const stage = await stageFor(await scopeOf(run), options);
    return Object.keys(contentsOf(stage.path)).filter((path) => !/ignore$|^\.git\//.test(path));
  };
  return { run, staged };
}

describe("a stage", () => {
  test("holds hidden and denied files for the user's check alone", async () => {
    const { staged } = await runWith();
    expect(await staged()).toEqual(["a.js", "vendor/lib.js"]);
    expect(await staged({ withHidden: true })).toEqual([
      ...["a.js", "denied.txt", "hidden.txt", "vendor/hidden.js", "vendor/lib.js"],
    ]);
  });

  test("holds the ignored files that allowSecrets lists, where a wildcard means secret files only", async () => {
    const { staged } = await runWith({ allowSecrets: [".env.test", "local/*", "local/a.yml"] });
    for (const withHidden of [false, true]) {
      const ignored = (await staged({ withHidden })).filter((path) => /^(\.env|local)/.test(path));
      expect(ignored).toEqual([".env.test", "local/a.yml", "local/c.pem"]);
    }
  });

  test("holds installed packages, though a hiding file lists their folder", async () => {
    const { staged } = await runWith({}, { ...FILES, "node_modules/dep/hidden.js": "" });
    expect(await staged({ isolate: true })).toContain("node_modules/dep/hidden.js");
  });
});

test("the scope tells which paths are hidden from models", async () => {
  const { isHidden } = await scopeOf((await runWith()).run);
  expect(["a.js", ".env", "hidden.txt", "denied.txt"].map(isHidden)).toEqual([false, true, true, true]);
});

describe.each(["draft", "stage", "live"] as const)("in %s mode", (mode) => {
  test("a model reads and edits an ignored or hidden file only if the user attached all of it", async () => {
    const { run } = await runWith();
    await gather({ prompt: "See @local/a.yml @hidden.txt @local/b.yml:1 @denied.txt @.env" }, run);
    const gate = await gateFor(run, { mode });
    const codesFor = async (path) => {
      const reading = { dialect: "antigravity-2026-09" } as const;
      const write = { TargetFile: path, CodeContent: "new", Overwrite: true };
      return [
        (await gate.handle({ name: "view_file", args: { AbsolutePath: path } }, reading)).code,
        (await gate.handle({ name: "write_to_file", args: write }, reading)).code,
      ];
    };
    for (const path of ["local/a.yml", "hidden.txt", "vendor/lib.js"]) {
      expect([path, ...(await codesFor(path))]).toEqual([path, undefined, undefined]);
    }
    for (const path of ["local/b.yml", "denied.txt", ".env", "vendor/hidden.js"]) {
      const refused = expect.stringMatching(/protected_path|policy_denied/);
      expect([path, ...(await codesFor(path))]).toEqual([path, refused, refused]);
    }
    expect((await gate.work()).files.map(({ path }) => path).sort()).toEqual([
      ...["hidden.txt", "local/a.yml", "vendor/lib.js"],
    ]);
  });
});

describe.each(["stage", "live"])("an agent in %s mode", (mode) => {
  test("reads its own ignored output, and cannot open the user's by editing .gitignore", async () => {
    const { handle, write, command } = await testGate({ files: FILES, mode });
    await write("local/out.js", "built");
    expect((await handle("view_file", { AbsolutePath: "local/out.js" })).result.content).toBe("built");
    await write(".gitignore", "");
    expect((await handle("view_file", { AbsolutePath: "local/a.yml" })).code).toBe("protected_path");
    if (sandbox)
      expect((await command("cat local/a.yml")).result).toMatchObject({ stdout: "", exit_code: 1 });
  });
});

test.skipIf(!sandbox)("in live mode, what an agent has newly ignored is build output", async () => {
  const { host, write, command } = await testGate({ mode: "live" });
  await write(".gitignore", "out\n");
  await command("echo built > out; echo kept > a");
  expect(Object.keys(contentsOf(host.cwd))).toEqual([".gitignore", "a"]);
});

test.skipIf(!sandbox)(
  "a command that appends to a hidden file replaces nothing, and is told of",
  async () => {
    const line = "echo more >> hidden.txt; echo more >> a.js";
    const staged = await testGate({ files: FILES });
    await staged.command(line);
    expect(await staged.finish()).toMatchObject({ delivery: "partial", files: [{ path: "a.js" }] });
    const live = await testGate({ files: FILES, mode: "live" });
    expect((await live.command(line)).result.note).toContain("hidden.txt");
    expect(contentsOf(live.host.cwd)).toEqual({ ...FILES, "a.js": "jmore\n" });
  },
);
