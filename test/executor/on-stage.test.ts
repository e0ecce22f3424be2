import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { runOnStage } from "../../src/executor/run-command.ts";
import { probeSandbox } from "../../src/system/sandbox.ts";
import { secretRules } from "../../src/workspace/secrets.ts";
import { createStage } from "../../src/workspace/stage/index.ts";
import { contentsOf, errorOf, folderWith, setUp, testHost, writeFiles } from "../support/machine.ts";
import { sandbox as real } from "../support/sandbox.ts";

const python = spawnSync("python3", ["-c", "import venv, sys; print(sys.executable)"], { encoding: "utf8" });
const exporting = (value) => `module.exports = ${JSON.stringify(value)};`;

function project(sandbox, files = {}, links = {}) {
  const { host, system, settings } = setUp(
    testHost({ files: { ".gitignore": "node_modules\n.venv\n.direnv\n*.log", ...files } }),
  );
  for (const [name, target] of Object.entries(links)) {
    fs.mkdirSync(dirname(join(host.cwd, name)), { recursive: true });
    fs.symlinkSync(target.replace("$ROOT", host.cwd), join(host.cwd, name));
  }
  async function stage(folder = "") {
    const made = await createStage(system, join(host.cwd, folder), {
      mount: sandbox?.canMount,
      isolate: !sandbox,
    });
    const scope = { system, settings, sandbox, secrets: secretRules([]) };
    const run = (command, more = {}) => runOnStage(made, { command }, { ...scope, ...more });
    return { made, run, printed: async (command, more) => (await run(command, more)).stdout };
  }
  return { host, root: host.cwd, stage };
}

/** An environment whose editable installs are of both kinds: a folder on sys.path, and setuptools' finder. */
function makeEnvironment(folder, root) {
  execFileSync(python.stdout.trim(), ["-m", "venv", "--without-pip", folder]);
  const site = join(folder, "lib", fs.readdirSync(join(folder, "lib"))[0], "site-packages");
  const finder = `import sys, importlib.util
MAPPING = {"mapped": "${root}/lib/mapped.py"}
class Finder:
    def find_spec(name, *rest):
        return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
sys.meta_path.append(Finder)`;
  writeFiles(site, {
    "mine.pth": `${root}/src\nimport __editable___finder\n`,
    "__editable___finder.py": finder,
  });
  const script = `#!${folder}/bin/python\nimport mine, mapped\nprint(mine.word, mapped.word)`;
  fs.writeFileSync(join(folder, "bin/tool"), script, { mode: 0o755 });
}

describe.for([
  { name: "that is mounted", sandbox: real, skip: !real?.canMount },
  { name: "in a sandbox that cannot mount", sandbox: real && { ...real, canMount: false }, skip: !real },
  { name: "with no sandbox", sandbox: undefined, skip: process.platform === "win32" },
])("a command on a stage $name", ({ sandbox, skip }) => {
  const it = test.skipIf(skip);

  it("has a repository in which the change is uncommitted work", async () => {
    const files = {
      ".gitattributes": "* text=auto",
      crlf: "a\r\n",
      'odd "\nname': "",
      edited: "old\n",
      gone: "x",
    };
    const { root, stage } = project(sandbox, files, { link: "crlf" });
    execFileSync("git", ["init", "-q"], { cwd: root });
    execFileSync("git", ["remote", "add", "origin", "private"], { cwd: root });
    const { made, printed } = await stage();
    writeFiles(made.path, { edited: "new \n", "new/[a]": "needle\n", "out.log": "needle" });
    fs.rmSync(join(made.path, "gone"));
    const changes = await made.changes();
    expect(
      await printed(
        "git status --short; git grep -l needle; git remote; git show HEAD:edited; git diff --check",
      ),
    ).toBe(" M edited\nD  gone\n A new/[a]\nnew/[a]\nold\nedited:1: trailing whitespace.\n+new \n");
    expect([await made.changes(), fs.existsSync(join(made.path, ".git"))]).toEqual([changes, false]);
    await made.restore([]);
    expect(await printed("git status --short; git rev-parse --show-toplevel")).toBe(`${made.seenAt}\n`);
  });

  it("loads the stage's packages, by either of the stage's names", async () => {
    const { root, stage } = project(
      sandbox,
      {
        "lib/index.js": exporting("old"),
        "node_modules/flat/index.js": "module.exports = require('lib');",
        "node_modules/flat/package.json": '{ "peerDependencies": { "lib": "*" } }',
        "node_modules/.pnpm/deep@1/node_modules/deep/index.js": "module.exports = require('lib');",
      },
      {
        "node_modules/lib": "../lib",
        "node_modules/deep": ".pnpm/deep@1/node_modules/deep",
        "node_modules/.pnpm/deep@1/node_modules/lib": "$ROOT/lib",
      },
    );
    const before = contentsOf(root);
    const { made, printed } = await stage();
    writeFiles(made.path, { "lib/index.js": exporting("new") });
    const scribble = "touch node_modules/flat/x node_modules/deep/x; mkdir node_modules/.cache";
    const load = `node -p "require('flat') + require('deep') + require('${made.path}/lib')"`;
    expect(await printed(`${scribble} && ${load}`)).toBe("newnewnew\n");
    expect(contentsOf(root)).toEqual(before);
    const read = (name) => fs.readFileSync(made.onDisk(`node_modules/${name}/index.js`), "utf8");
    expect(["flat", "deep", "lib"].map(read).join()).toMatch(/require.*require.*"new"/);
  });

  it("finds the packages above a workspace that is part of a monorepo", async () => {
    const files = {
      "app/index.js": exporting("old"),
      "lib/package.json": "{}",
      "lib/index.js": exporting("lib"),
    };
    const dep = { "node_modules/dep/index.js": "module.exports = require('lib');", "lib/.env": "private" };
    const { made, printed } = await project(
      sandbox,
      { ...files, ...dep },
      { "node_modules/lib": "../lib", "node_modules/app": "../app" },
    ).stage("app");
    writeFiles(made.path, { "index.js": exporting("new") });
    expect(await printed(`node -p "require('app') + require('dep')"; cat ../node_modules/lib/.env`)).toBe(
      sandbox ? "newlib\n" : "newlib\nprivate",
    );
  });

  test.skipIf(skip || python.status !== 0).each([".venv", ".direnv/python", "../outside"])(
    "loads the stage's sources through an activated environment at %s",
    async (where) => {
      const { host, root, stage } = project(sandbox, {
        "src/mine.py": "word = 'old'",
        "lib/mapped.py": "word = 'old'",
      });
      const environment = join(root, where);
      makeEnvironment(environment, root);
      Object.assign(host.env, { VIRTUAL_ENV: environment, PATH: `${environment}/bin:/usr/bin:/bin` });
      const { made, run } = await stage();
      writeFiles(made.path, { "src/mine.py": "word = 'new'", "lib/mapped.py": "word = 'too'" });
      expect(await run("tool")).toMatchObject({ stdout: "new too\n", stderr: "" });
    },
  );

  it("gets the variables that builds go by, leading into the stage", async () => {
    const { host, root, stage } = project(sandbox, { "tools/a": "" });
    Object.assign(host.env, {
      CI: "1",
      NODE_PATH: `${root}/tools`,
      LD_LIBRARY_PATH: root,
      NPM_TOKEN: "private",
    });
    const { made, printed } = await stage();
    expect(await printed("echo $CI $NODE_PATH $LD_LIBRARY_PATH $NPM_TOKEN")).toBe(
      `1 ${made.seenAt}/tools ${made.seenAt}\n`,
    );
  });

  test.skipIf(skip || !sandbox)("sees no project but its own, even where PATH leads into one", async () => {
    const { host, root, stage } = project(sandbox, {
      ".git/config": "private",
      "a.log": "private",
      ".env": "private",
    });
    const other = folderWith({
      ".git/config": "private",
      ".env": "private",
      "lib/a": "private",
      "bin/notes": "private",
    });
    const plain = folderWith({ ".env": "private" });
    fs.writeFileSync(join(other, "bin/tool"), "#!/bin/sh\necho works", { mode: 0o755 });
    Object.assign(host.env, {
      PATH: [root, other, `${other}/bin`, plain, host.env.PATH].join(":"),
      JAVA_HOME: other,
    });
    const { printed } = await stage();
    expect(await printed(`grep -rs private ${root} ${other} ${plain}; tool`)).toBe("works\n");
  });
});

describe.skipIf(!real?.canMount)("a mounted stage", () => {
  const pnpm = { "node_modules/.pnpm/a": "installed" };

  test("refuses an edit that a mount would cover", async () => {
    const { made } = await project(real, pnpm).stage();
    const change = { path: "node_modules/.pnpm/a", before: null, after: null };
    expect((await errorOf(made.restore([change]))).code).toBe("protected_path");
    expect((await errorOf(() => made.remember(change.path))).code).toBe("protected_path");
  });

  test("gets back a dependency folder that a command replaced", async () => {
    const { made, run, printed } = await project(real, pnpm).stage();
    await run("mv node_modules moved && ln -s moved node_modules");
    expect(await printed("ls -A node_modules/.pnpm; echo ran")).toBe("ran\n");
    await made.restore([]);
    expect(await printed("cat node_modules/.pnpm/a")).toBe("installed");
  });

  test("has a repository whatever commands leave there", async () => {
    const { run, printed } = await project(real).stage();
    await run("mkfifo pipe; touch $'\\xff' 'git~1'; git init -q inner; touch inner/a");
    expect(await printed("git ls-files")).toBe(".gitignore\ngit~1\n");
  });

  test("runs a command all the same where git is broken", async () => {
    const { host, stage } = project(real);
    host.env.PATH = `${folderWith({ git: "#!/bin/sh\nexit 1" })}:${host.env.PATH}`;
    fs.chmodSync(join(host.env.PATH.split(":")[0], "git"), 0o755);
    expect(await (await stage()).printed("echo ran")).toBe("ran\n");
  });

  test("keeps its repository read-only", async () => {
    const { printed } = await project(real).stage();
    expect(await printed("git config core.fsmonitor x || echo refused")).toBe("refused\n");
  });

  test("keeps Go's cache for the workspace's next check, apart from an agent's", async () => {
    const { stage } = project(real, { "go.mod": "" });
    await (await stage()).run('mkdir "$GOCACHE" && echo kept > "$GOCACHE/a"');
    const { printed } = await stage();
    expect([await printed('cat "$GOCACHE/a"'), await printed('cat "$GOCACHE/a"', { isAgent: true })]).toEqual(
      ["kept\n", ""],
    );
  });
});

test.skipIf(process.platform === "win32")(
  "on macOS a command gets a home, and loopback but for the ports in use",
  async () => {
    const bin = folderWith();
    const netstat = "tcp4 0 0 127.0.0.1.5432 *.* LISTEN\\ntcp6 0 0 ::1.50000 ::1.443 ESTABLISHED\\n";
    // It keeps the profile and confines nothing.
    const seatbelt = `echo "$2" > ${bin}/profile; while [ "$1" != -- ]; do shift; done; shift; exec "$@"`;
    for (const [name, script] of Object.entries({
      netstat: `printf '${netstat}'`,
      "sandbox-exec": seatbelt,
    })) {
      fs.writeFileSync(join(bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
    }
    const { host, system, settings } = setUp(
      testHost({ platform: "darwin", env: { PATH: `${bin}:/usr/bin:/bin` } }),
    );
    writeFiles(host.home, {
      ".rustup/settings.toml": "",
      ".gitconfig": "",
      ".cargo/config.toml": 'token = "private"',
    });
    const scope = { system, settings, sandbox: await probeSandbox(system), secrets: secretRules([]) };
    const command = 'ls -A ~; [ "$(dirname "$(mktemp -d)")" = "$TMPDIR" ] && touch ~/a "$xcrun_db"';
    const result = await runOnStage(await createStage(system, host.cwd), { command }, scope);
    expect(result).toMatchObject({ exitCode: 0, stdout: ".rustup\n" });
    expect(
      fs.readFileSync(join(bin, "profile"), "utf8").match(/\w+ network-outbound \(remote ip "[^"]+"/g),
    ).toEqual([
      'allow network-outbound (remote ip "localhost:*"',
      'deny network-outbound (remote ip "localhost:5432"',
    ]);
  },
);
