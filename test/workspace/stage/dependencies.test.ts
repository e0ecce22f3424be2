import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { probeSandbox } from "../../../src/system/sandbox.ts";
import { createStage } from "../../../src/workspace/stage/index.ts";
import { contentsOf, errorOf, folderWith, setUp, testHost, writeFiles } from "../../support/machine.ts";

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8" }).trim();
const load = (cwd, name) => run(cwd, process.execPath, "-p", `require(${JSON.stringify(name)})`);
const exporting = (value) => `module.exports = ${JSON.stringify(value)};`;

function project(files, links = {}, overrides = {}) {
  const { host, system } = setUp(
    testHost({ files: { ".gitignore": "node_modules/\nvendor/", ...files }, ...overrides }),
  );
  for (const [name, target] of Object.entries(links)) {
    fs.mkdirSync(dirname(join(host.cwd, name)), { recursive: true });
    fs.symlinkSync(target.replace("$ROOT", host.cwd), join(host.cwd, name));
  }
  return {
    root: host.cwd,
    system,
    stage: (options, path = "") => createStage(system, join(host.cwd, path), options),
  };
}

const npmMonorepo = (files = {}, overrides = {}) =>
  project(
    {
      "packages/lib/index.js": exporting("old"),
      "packages/app/index.js": "module.exports = require('@my/lib') + require('dep') + require('near');",
      "packages/app/node_modules/near/index.js": exporting(" near"),
      "node_modules/dep/index.js": exporting(" dep"),
      "node_modules/dep/cli.js": "#!/usr/bin/env node\nconsole.log(require('./index.js'))",
      "node_modules/.cache/old": "",
      ...files,
    },
    {
      "node_modules/@my/lib": "../../packages/lib",
      "node_modules/app": "$ROOT/packages/app",
      "node_modules/.bin/dep": "../dep/cli.js",
    },
    overrides,
  );

describe.skipIf(process.platform === "win32")("dependency folders", () => {
  test.each([false, true])(
    "serve an npm monorepo from the stage's sources (isolate: %s)",
    async (isolate) => {
      const { root, stage } = npmMonorepo();
      fs.chmodSync(join(root, "node_modules/dep/cli.js"), 0o755);
      const before = contentsOf(root);
      const made = await stage({ isolate });
      writeFiles(made.path, { "packages/lib/index.js": exporting("new") });
      writeFiles(made.path, { "node_modules/.cache/x": "", "node_modules/.vite-temp/x": "" });
      if (isolate) writeFiles(made.path, { "node_modules/dep/scribble": "" });
      expect(load(made.path, "app")).toBe("new dep near");
      expect(run(made.path, "node_modules/.bin/dep")).toBe("dep");
      expect((await made.changes()).map(({ path }) => path)).toEqual(["packages/lib/index.js"]);
      const real = ["node_modules", "packages/app/node_modules"].map((path) => join(root, path));
      expect(made.readable.toSorted()).toEqual(isolate ? [] : real);
      await made.remove();
      expect(contentsOf(root)).toEqual(before);
    },
  );

  test("work in the OS sandbox, which keeps the real ones read-only", async ({ skip }) => {
    const { root, system, stage } = npmMonorepo();
    const sandbox = await probeSandbox(system);
    if ("unavailable" in sandbox) skip(sandbox.unavailable);
    const before = contentsOf(root);
    const { path, writable, readable } = await stage();
    const script = `"${process.execPath}" -p "require('app')" && mkdir node_modules/.cache && ! touch node_modules/dep/x`;
    const launch = { command: "/bin/sh", args: ["-c", script], cwd: path, env: { PATH: process.env.PATH } };
    const done = await system.run(sandbox.wrap(launch, { writable, readable, hidden: [], network: false }));
    expect([done.code, done.stdout.text, contentsOf(root)]).toEqual([0, "old dep near\n", before]);
  });

  test("an installed package that needs a linked one gets the stage's", async () => {
    const made = await npmMonorepo({
      "node_modules/plugin/package.json": JSON.stringify({ peerDependencies: { "@my/lib": "*" } }),
      "node_modules/plugin/index.js": "module.exports = require('@my/lib');",
    }).stage();
    writeFiles(made.path, { "packages/lib/index.js": exporting("new") });
    expect(load(made.path, "plugin")).toBe("new");
  });

  test.each([false, true])("serve a pnpm monorepo (isolate: %s)", async (isolate) => {
    const made = await project(
      {
        "lib/index.js": exporting("old"),
        "app/index.js": "module.exports = require('lib') + require('dep');",
        "node_modules/.pnpm/dep@1/node_modules/dep/index.js": "module.exports = require('inner');",
        "node_modules/.pnpm/inner@1/node_modules/inner/index.js": exporting(" inner"),
      },
      {
        "node_modules/.pnpm/dep@1/node_modules/inner": "../../inner@1/node_modules/inner",
        "app/node_modules/dep": "../../node_modules/.pnpm/dep@1/node_modules/dep",
        "app/node_modules/lib": "../../lib",
      },
    ).stage({ isolate });
    writeFiles(made.path, { "lib/index.js": exporting("new") });
    expect(load(made.path, "./app")).toBe("new inner");
  });

  test("are found above a workspace that is one package of a monorepo", async () => {
    const { root, stage } = npmMonorepo({ "packages/lib/package.json": "{}", ".git/HEAD": "" });
    const made = await stage({}, "packages/app");
    fs.appendFileSync(join(made.path, "index.js"), "module.exports += '!';");
    expect(load(made.path, "app")).toBe("old dep near!");
    expect(made.readable).toEqual(
      expect.arrayContaining([join(root, "node_modules"), join(root, "packages/lib")]),
    );
    expect(made.writable).toContain(join(made.path, "../../node_modules"));
    expect(made.notices).toContainEqual(expect.stringMatching(/outside the workspace.*packages\/lib/));
  });

  test("a linked node_modules is followed, but not to just any folder", async () => {
    const shared = folderWith({ "node_modules/dep/index.js": exporting("dep"), "private/key": "" });
    const links = { node_modules: join(shared, "node_modules"), "a/node_modules": join(shared, "private") };
    const made = await project({}, links).stage();
    writeFiles(made.path, { "node_modules/.cache/x": "" });
    expect(load(made.path, "dep")).toBe("dep");
    expect(made.readable).toEqual([join(shared, "node_modules")]);
    expect(fs.readdirSync(join(shared, "node_modules"))).toEqual(["dep"]);
  });

  test("on Windows, links to folders are absolute, as junctions have to be", async () => {
    const made = await npmMonorepo({}, { platform: "win32" }).stage();
    expect(fs.readlinkSync(join(made.path, "node_modules/@my/lib"))).toBe(join(made.path, "packages/lib"));
  });

  test("vendor is copied, and counts as changed only where that was meant", async () => {
    const { root, stage } = project({ "vendor/a": "a", "vendor/b": "b", "vendor/c": "c" });
    const made = await stage();
    writeFiles(made.path, { "vendor/a": "meant", "vendor/b": "stray" });
    fs.rmSync(join(made.path, "vendor/c"));
    expect((await made.changes(["vendor/a", "vendor/c"])).map(({ path }) => path)).toEqual([
      "vendor/a",
      "vendor/c",
    ]);
    expect(contentsOf(join(root, "vendor"))).toEqual({ a: "a", b: "b", c: "c" });
    await made.restore([]);
    expect(contentsOf(join(made.path, "vendor"))).toMatchObject({ a: "a", c: "c" });
    expect((await errorOf(stage({ limits: { dependencyFiles: 2 } }))).code).toBe("too_large");
  });

  test.skipIf(spawnSync("python3", ["-c", "import venv"]).status !== 0)(
    "a Python environment's scripts and editable installs use the stage",
    async () => {
      const { root, stage } = project({ "src/mine.py": "word = 'old'", "pyproject.toml": "" });
      run(root, "python3", "-m", "venv", "--without-pip", "env");
      const site = run(root, "env/bin/python", "-c", "import site; print(site.getsitepackages()[0])");
      writeFiles(site, { "__editable__.mine.pth": `${root}/src\n`, "dep/__init__.py": "word = 'dep'" });
      writeFiles(root, { "env/.gitignore": "*" });
      const script = `#!${root}/env/bin/python -B\nimport mine, dep\nprint(mine.word, dep.word)`;
      fs.writeFileSync(join(root, "env/bin/tool"), script, { mode: 0o755 });
      const made = await stage();
      writeFiles(made.path, { "src/mine.py": "word = 'new'" });
      expect(run(made.path, "env/bin/tool")).toBe("new dep");
      expect([made.readable, made.notices]).toEqual([[join(root, "env")], []]);
    },
  );
});
