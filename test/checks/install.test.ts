import { exec, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { dependencyEdits } from "../../src/checks/install/plan.ts";
import { versionOf } from "../../src/core/change.ts";
import { Judge } from "../../src/runs/judge.ts";
import { startRegistry } from "../stand-ins/registry.ts";
import { testGate } from "../support/gate.ts";
import { contentsOf, testHost, writeFiles } from "../support/machine.ts";

const has = (program) => spawnSync(program, ["--version"]).status === 0;
const manifest = (pad, more = {}) =>
  JSON.stringify({ name: "app", dependencies: pad ? { pad } : {}, ...more });
const NEEDS_TWO = 'require("node:test")("two", () => require("node:assert").equal(require("pad"), 2));\n';
const TOKEN = "t0ken";

/** A project whose packages the real manager has installed, and a way to judge edits to it with `install` on. */
async function project(files, { setUp = "", command = "node --test", home = {}, env = {}, ...rest } = {}) {
  const ignore = { ".gitignore": "/node_modules\n.venv\n" };
  const host = testHost({ files: { ...ignore, ...files }, env });
  writeFiles(host.home, home);
  if (setUp) await promisify(exec)(setUp, { cwd: host.cwd, env: host.env });
  const before = contentsOf(host.cwd);
  const overrides = rest.isUnconfined ? { sandbox: async () => undefined } : {};
  const { run, scope } = await testGate({ host, mode: "shadow", scope: overrides });
  const judge = new Judge(run, scope, { command, chosenBy: "command line", install: rest.install ?? true });
  return async (edits) => {
    const { delivery, proof, reason, evidence } = await judge.assess({
      files: changeOf(before, edits),
      isUsersOwn: true,
    });
    expect(contentsOf(host.cwd)).toEqual(before);
    return { delivery, proof, reason, ...evidence.check?.report, notices: run.notices.join("\n") };
  };
}

function changeOf(old, edits) {
  const version = (text) => (text === undefined ? null : versionOf("file", Buffer.from(text), 0o644));
  return Object.entries(edits).map(([path, text]) => ({
    path,
    before: version(old[path]),
    after: version(text),
  }));
}

const npmrc = ({ url }) =>
  `registry=${url}/\n${url.slice(5)}/:_authToken=\${PAD_TOKEN}\nupdate-notifier=false\naudit=false\n`;

describe.skipIf(process.platform === "win32")("with the real package manager", () => {
  test.for([
    ["npm", "package-lock.json", true],
    ["pnpm", "pnpm-lock.yaml", false],
  ])("%s updates %s and runs no script (unconfined: %s)", async ([manager, lock, isUnconfined], { skip }) => {
    skip(!has(manager));
    const registry = await startRegistry({ token: TOKEN });
    const judge = await project(
      {
        "package.json": manifest("1.0.0"),
        "a.test.js": NEEDS_TWO,
        "samples/a.txt": "",
        "samples/node_modules/a.txt": "",
      },
      {
        setUp: `${manager} install --ignore-scripts`,
        home: { ".npmrc": npmrc(registry) },
        env: { PAD_TOKEN: TOKEN },
        isUnconfined,
      },
    );
    const more = {
      scripts: { preinstall: registry.script },
      packageManager: `${manager}@${registry.url}/ran.tgz`,
    };
    const edits = { "package.json": manifest("2.0.0", more) };
    expect(await judge(edits)).toMatchObject({
      delivery: "verified",
      tests: { fixed: ["two"] },
      install: { updated: [lock] },
      notices: expect.stringContaining(`The install updated ${lock}`),
    });
    expect(registry.requests.join()).not.toContain("/ran");
    if (isUnconfined) return;
    registry.requests.length = 0;
    expect((await judge({ ...edits, "README.md": "More." })).delivery).toBe("verified");
    expect(registry.requests).toEqual([]);
  });

  test("a package that does not exist fails the change, and one that only a new test loads fixes nothing", async () => {
    const registry = await startRegistry({ token: TOKEN });
    const files = { "package.json": manifest(), ".npmrc": npmrc(registry), "a.test.js": "" };
    const judge = await project(files, { env: { PAD_TOKEN: TOKEN } });
    expect(await judge({ "package.json": manifest("9") })).toMatchObject({
      delivery: "failed",
      reason: expect.stringMatching(/were not installed. `npm install/),
      install: { output: expect.stringContaining("pad@9") },
    });
    const added = await judge({ "package.json": manifest("2"), "b.test.js": NEEDS_TWO });
    expect(added).toMatchObject({ passed: true, tests: { fixed: [] } });
  });

  test.skipIf(!has("uv") || !has("python3"))(
    "uv installs wheels, keeps the project itself installed, and builds no source",
    async () => {
      const registry = await startRegistry();
      const pyproject = (needs) =>
        `[project]\nname = "app"\nversion = "1"\ndependencies = ["${needs}"]\nscripts = { check = "app:check" }\n[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n`;
      const judge = await project(
        {
          "pyproject.toml": pyproject("pad==1.0.0"),
          "src/app/__init__.py": "import pad\ndef check():\n    assert pad.VERSION == 2\n",
        },
        {
          setUp: "uv sync --no-python-downloads",
          command: ".venv/bin/check",
          env: { UV_DEFAULT_INDEX: `${registry.url}/simple` },
        },
      );
      expect(await judge({ "pyproject.toml": pyproject("pad==2.0.0") })).toMatchObject({
        delivery: "verified",
        install: { updated: ["uv.lock"] },
      });
      expect(await judge({ "pyproject.toml": pyproject("source") })).toMatchObject({
        delivery: "failed",
        install: { problem: expect.stringContaining("uv sync") },
      });
      expect(registry.requests).not.toContain("/ran");
      const leftover = {
        "pyproject.toml": pyproject("").replace('""', ""),
        "src/app/__init__.py": "import pad\ndef check():\n    assert pad.VERSION\n",
      };
      expect(await judge(leftover)).toMatchObject({
        delivery: "unverified",
        reason: expect.stringMatching(/pad \(removed, but still in the Python environment\)\. Uninstall/),
      });
    },
  );
});

test.each([
  ["--install", {}, false],
  ["edits .npmrc, which steers npm", { ".npmrc": "git=./mine" }, true],
  ["more than packages from your registries: a/b", { "package.json": manifest("a/b") }, true],
])("with nothing installed, a passing check is unverified: %s", async (reason, edits, install) => {
  const judge = await project({ "package.json": manifest() }, { command: "exit 0", install });
  expect(await judge({ "package.json": manifest("2"), ...edits })).toMatchObject({
    delivery: "unverified",
    reason: expect.stringContaining(reason),
  });
});

const locked = (resolved) =>
  JSON.stringify({ packages: { a: { resolved, funding: { url: `${resolved}.git` } } } });
const needs = (line, more = "") => `[project]\ndependencies = ["${line}"]\n${more}`;

test.each([
  ["package.json", manifest("1"), manifest("npm:@a/b@^2 || 3"), true],
  [
    "package.json",
    manifest("a/b"),
    `\ufeff${manifest("a/b", { devDependencies: { c: "workspace:*" } })}\r\n`,
    true,
  ],
  ["package.json", manifest("1"), manifest("1", { version: "2", scripts: { a: "b" } }), false],
  ...["git+ssh://a.test/b", "a/b", "https://a.test/b", "file:..", "b.tgz", "npm:a@github:b/c"].map(
    (range) => ["package.json", manifest("1"), manifest(range), range],
  ),
  ["package.json", "{}", '{ "pnpm": { "overrides": { "a": "a/b" } } }', "a/b"],
  ["package.json", "{}", '{ "workspaces": ["../*"] }', "../*"],
  ["package.json", "{}", "{", "cannot be read"],
  ["package-lock.json", locked("https://a.test/1.tgz"), locked("https://a.test/2.tgz"), true],
  ["package-lock.json", locked("https://a.test/1.tgz"), locked("https://b.test/1.tgz"), "https://b.test"],
  [
    "pnpm-lock.yaml",
    "",
    "  a@1.0.0:\n    resolution: {integrity: sha512-a/b}\n    deprecated: https://a.test\n",
    true,
  ],
  ["pnpm-lock.yaml", "", "resolution: {tarball: https://b.test/a}", "https://b.test"],
  ["yarn.lock", "", 'resolution: "a@npm:1::__archiveUrl=https%3A%2F%2Fb.test%2Fa"', "https://b.test"],
  [
    "pnpm-workspace.yaml",
    "a: 1\n",
    "# Ours\r\ncatalog:\r\n  '@a/b': ^2 # why\r\n\r\npackages:\r\n  - 'b/*'\r\na: 1\r\n",
    true,
  ],
  ["pnpm-workspace.yaml", "", "catalog:\n  a: github:b/c\n", "github:b/c"],
  ["pnpm-workspace.yaml", "", "configDependencies:\n  a: 1\n", "other settings"],
  ["pyproject.toml", needs("a"), needs("a[b]>=2; python_version < '4'"), true],
  ["pyproject.toml", needs("a"), needs("a", "[tool.ruff]\nfix = true"), false],
  ["pyproject.toml", needs("a"), needs("a @ git+https://a.test"), "git+https"],
  ["pyproject.toml", needs("a"), needs("b", '[tool.uv.sources]\nb = { path = "b" }'), "[tool.uv]"],
  ["requirements.txt", "-e .\n", "-e .\r\n\r\na==1 \\\r\n  --hash=sha256:0\r\n", true],
  ["requirements.txt", "--pre\n", "# why\r--pre \ra==1\r", true],
  ["requirements.txt", "", "--extra-index-url https://b.test\na", "--extra-index-url"],
  ["Cargo.toml", "", '[dependencies]\na = { git = "https://a.test" }', "https://a.test"],
  ["Cargo.toml", "", '[package]\nrepository = "https://a.test"\n[dependencies]\na = "1"', true],
])("what %s may ask for (%#)", (path, before, after, expected) => {
  const edits = () => dependencyEdits(changeOf({ [path]: before }, { [path]: after }));
  if (typeof expected === "string") expect(edits).toThrow(expected);
  else expect(edits().length > 0).toBe(expected);
});

test("a package manager is shown the user's own scripts, version and build backend", () => {
  const old = { "package.json": manifest("1", { packageManager: "a" }), "pyproject.toml": needs("a") };
  const edits = {
    "package.json": manifest("2", { packageManager: "b", scripts: { prepare: "b" } }),
    "pyproject.toml": needs("b", '[build-system]\nrequires = ["b"]'),
  };
  const [javascript, python] = dependencyEdits(changeOf(old, edits)).map(({ safe }) => safe);
  expect(JSON.parse(javascript)).toEqual(JSON.parse(manifest("2", { packageManager: "a" })));
  expect(python.trim()).toBe('[project]\ndependencies = [ "b" ]');
});
