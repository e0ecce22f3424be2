import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { usualCheck } from "../../src/checks/usual-check.ts";
import { folderWith, testHost } from "../support/machine.ts";

const ALL = ["npm", "pnpm", "yarn", "bun", "uv", "poetry", "pytest", "go", "cargo", "make"];
const scripts = (scripts, more = {}) => ({ "package.json": JSON.stringify({ scripts, ...more }) });
const MOCHA = scripts({ test: "mocha" });
const PYTEST = { "tests/test_a.py": "" };

function checkOf(files, programs = ALL, platform = "linux") {
  const bin = folderWith(Object.fromEntries(programs.map((name) => [name, ""])));
  for (const name of programs) chmodSync(join(bin, name), 0o755);
  const host = testHost({ files, env: { PATH: bin }, platform });
  return usualCheck(host.cwd, host);
}

test.each([
  ["npm test", MOCHA],
  ["npm test", { "package.json": Buffer.from(`\ufeff${MOCHA["package.json"]}\r\n`, "utf16le") }],
  ["pnpm test", { ...MOCHA, "pnpm-lock.yaml": "" }],
  ["yarn test", { ...scripts({ test: "jest --watch" }, { packageManager: "yarn@4.1.0" }), "bun.lock": "" }],
  ["bun run test", { ...MOCHA, "bun.lock": "" }],
  ["npm run test:ci", scripts({ test: "mocha --watch", "test:ci": "mocha" })],
  [undefined, scripts({ test: "node --test --watch" })],
  [undefined, scripts({ test: 'echo "Error: no test specified" && exit 1' })],
  [undefined, { "package.json": "[" }],
  ["pytest", { ...scripts({}), "pyproject.toml": "[tool.pytest.ini_options]" }],
  ["uv run pytest", { ...PYTEST, "uv.lock": "", ".venv/bin/pytest": "" }],
  ["poetry run pytest", { ...PYTEST, "poetry.lock": "" }],
  [".venv/bin/python -m pytest", { ...PYTEST, ".venv/bin/pytest": "" }],
  ["go test ./...", { ...PYTEST, "go.mod": "" }],
  ["cargo test", { "Cargo.toml": "", Makefile: "test:" }],
  ["make check", { Makefile: "test := 1\ncheck: all\n" }],
  [undefined, {}],
])("finds %s (%#)", (command, files) => {
  expect(checkOf(files)).toBe(command);
});

test("names only a program that the shell would find", () => {
  expect(checkOf({ ...MOCHA, "pnpm-lock.yaml": "" }, ["npm"])).toBe("npm test");
  expect(checkOf({ ...PYTEST, "uv.lock": "" }, ["pytest"])).toBe("pytest");
  expect(checkOf({ ...MOCHA, Makefile: "test:" }, [])).toBeUndefined();
});

test("knows Windows' names", () => {
  expect(checkOf(MOCHA, ["npm.cmd"], "win32")).toBe("npm test");
  expect(checkOf({ ...PYTEST, "venv/Scripts/pytest.exe": "" }, [], "win32")).toBe(
    "venv\\Scripts\\python -m pytest",
  );
});
