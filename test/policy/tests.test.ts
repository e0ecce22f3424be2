import { expect, test } from "vitest";
import { isTestFile, weakensTests } from "../../src/policy/tests.ts";
import { change, version } from "./changes.ts";

test.each([
  "test/a.js",
  "src/a.spec.tsx",
  "a_test.go",
  "pkg/test_a.py",
  "src/LoginTest.java",
  "App.Tests/A.cs",
  "a/__snapshots__/a.snap",
  "testdata/in.txt",
  "test.js",
])("%s is a test file", (path) => expect(isTestFile(path)).toBe(true));

test.each(["src/latest.ts", "src/Latest.java", "contest/a.py", "specs/login.md", "test/README.md"])(
  "%s is not",
  (path) => {
    expect(isTestFile(path)).toBe(false);
  },
);

const js = 'describe("a", () => {\n  test("adds", () => {\n    expect(add(1, 1)).toBe(2);\n  });\n});\n';
const more = 'test("can only skip", () => {\n  expect(add(0, 0)).toBe(0);\n});\n';
const py = "def test_add():\n    assert add(1, 1) == 2\n";
const rust = (body, tests) =>
  `fn a() { ${body} }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() { ${tests} }\n}\n`;
const manifest = (scripts, rest = {}) =>
  JSON.stringify({ scripts: { test: "npm run unit", unit: "vitest", ...scripts }, ...rest });
const toml = '[project]\nversion = "1"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n';
const make = "build:\n\tcc a.c\ntest:\n\t./a.out\n";

// biome-ignore format: one change a line
test.each([
  ["editing source", "src/a.ts", "a", "b"],
  ["a new test file", "b.test.js", null, more],
  ["a new fixture", "test/fixtures/a.json", null, "{}"],
  ["an appended test", "a.test.js", js, `${js}\n${more}`],
  ["an appended test with CRLF", "a.test.js", js.trim().replaceAll("\n", "\r\n"), (js + more).replaceAll("\n", "\r\n")],
  ["a test at the end of a suite", "a.test.js", js, js.replace(/}\);\n$/, `${more.replace(/^(?=.)/gm, "  ")}});\n`)],
  ["an appended Python test", "test_a.py", py, `${py}\n\ndef test_zero():\n    assert add(0, 0) == 0\n`],
  ["editing Rust above its tests", "src/lib.rs", rust("1", "x"), rust("2", "x")],
  ["a dependency and another script", "package.json", manifest(), manifest({ start: "node ." }, { dependencies: { a: "1" } })],
  ["a version in pyproject.toml", "pyproject.toml", toml, toml.replace('"1"', '"2"')],
  ["another make target", "Makefile", make, make.replace("cc", "gcc")],
])("%s leaves the tests as strong", (_, path, before, after) => {
  expect(weakensTests([change(path, before, after)])).toEqual([]);
});

// biome-ignore format: one change a line
test.each([
  ["a removed test", "a.test.js", js, null],
  ["a changed expectation", "a.test.js", js, js.replace("toBe(2)", "toBe(3)")],
  ["an early return", "a.test.js", js, js.replace("    expect", "    return;\n    expect")],
  ["a test turned into a link", "a.test.js", js, version("b", { kind: "symlink" })],
  ["a test that is no longer executable", "test/a.sh", version("a", { mode: 0o755 }), "a"],
  ["an appended only", "a.test.js", js, js + more.replace("test(", "test.only(")],
  ["an appended exit", "a.test.js", js, `${js}test("b", () => {\n  process.exit(0);\n});\n`],
  ["an appended hook", "a.test.js", js, `${js}beforeEach(() => {});\n`],
  ["a hoisted function", "a.test.js", js, `${js}function add() {\n  return 2;\n}\n`],
  ["a comment opener", "a.test.js", js, `${js}test("b", () => {}); /*\n`],
  ["a redefined Python test", "test_a.py", py, `${py}def test_add():\n    pass\n`],
  ["a replaced Python function", "test_a.py", py, `${py}add = lambda a, b: 2\n`],
  ["a new file that takes over the run", "main_test.go", null, "func TestMain(m *testing.M) {}"],
  ["an addition to a snapshot", "__snapshots__/a.snap", "a\n", "a\n// b\n"],
  ["an inline Rust test", "src/lib.rs", rust("1", "x"), rust("1", "")],
  ["a new conftest.py", "tests/conftest.py", null, ""],
  ["a new runner config", "vitest.config.ts", null, "export default {}"],
  ["the test script", "package.json", manifest(), manifest({ test: "true" })],
  ["a script that it calls", "package.json", manifest(), manifest({ unit: "true" })],
  ["a new pretest script", "package.json", manifest(), manifest({ pretest: "rm test/*" })],
  ["a new jest key", "package.json", manifest(), manifest({}, { jest: { testMatch: [] } })],
  ["pytest's options", "pyproject.toml", toml, toml.replace("-q", "-k nothing")],
  ["make's test target", "Makefile", make, make.replace("./a.out", "true")],
  ["Maven's skip switch", "pom.xml", "<a>\n</a>", "<a>\n<skipTests>true</skipTests>\n</a>"],
])("%s weakens them", (_, path, before, after) => {
  expect(weakensTests([change("src/b.ts", "a", "b"), change(path, before, after)])).toEqual([path]);
});

test("a change to a test file too large to compare counts as weakening", () => {
  const appended = (old) => weakensTests([change("a.test.js", old, old + more)]);
  expect([appended(js), appended(js.repeat(30_000))]).toEqual([[], ["a.test.js"]]);
});
