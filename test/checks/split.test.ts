import { expect, test } from "vitest";
import { isProse, textOf } from "../../src/checks/languages.ts";
import { splitChange } from "../../src/checks/split.ts";
import { checkScriptsIn, isTestFile } from "../../src/checks/test-files.ts";
import { unfinishedIn } from "../../src/tasks/delegate/giving-up.ts";
import { change, version } from "../policy/changes.ts";

test.each([
  ...["test/a.js", "src/a.spec.tsx", "a_test.go", "pkg/test_a.py", "src/LoginTest.java", "App.Tests/A.cs"],
  ...["a/__snapshots__/a.snap", "testdata/in.txt", "src/mocks/data.js", "src/testUtils.ts", "test.js"],
])("%s is a test file", (path) => expect(isTestFile(path)).toBe(true));

test.each(["src/latest.ts", "src/Latest.java", "contest/a.py", "src/snapshots/store.js"])(
  "%s is not",
  (path) => {
    expect(isTestFile(path)).toBe(false);
  },
);

test.each([
  ["./check.sh", "check.sh", true],
  ["cd app/ && sh check.sh", "app/check.sh", true],
  ["cd app && sh ../check.sh", "check.sh", true],
  ['sh "$PWD/check.sh"', "check.sh", true],
  ["scripts\\verify.cmd", "scripts/verify.cmd", true],
  ["node test/validate.js", "validate.js", false],
  ["node check.js", "src/lib/check.js", false],
  ["npm ci && npm test", "bin/ci", false],
  ["node --check src/cart.js", "src/cart.js", false],
])("under `%s`, whether %s is the check's own script is %s", (command, path, expected) => {
  expect(checkScriptsIn(command)(path)).toBe(expected);
});

// biome-ignore format: one change a line
test.each([
  ["docs/guide.md", "a", "b", true],
  ["a.js", "f();\n", "// TODO\nf(); /* why */\n", true],
  ["a.ts", "f();\r\n", "/**\r\n * Why.\r\n */\r\nf();\r\n", true],
  ["pkg/__init__.py", "", null, false],
  ["bin/todo", "#!/bin/sh\na", "#!/bin/sh\n)", false],
  ["a.sh", "true\n", "true\r\n", false],
  ["a.js", 'f("http://a");', 'f("http://b");', false],
  ["a.js", "f(/[/*]/, 1); /* a */", "f(/[/*]/, 2); /* a */", false],
  ["a.js", "f(`\n// a\n`);", "f(`\n// b\n`);", false],
  ["a.js", "f();\n", "// f();\n", false],
  ["a.py", "def f():\n    return 1\n", '"""Sums."""\ndef f():\n    """One."""\n    return 1  # why\n', true],
  ["a.py", 'x = """\n# a\n"""', 'x = """\n# b\n"""', false],
  ["a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n", false],
  ["a.go", "package a\n", "// Package a.\npackage a\n", true],
  ["a.go", "package a\n", "//go:build ignore\npackage a\n", false],
  ["a.rs", "fn f<'a>(s: &'a str) {}\n", "fn f<'a>(s: &'a str) {} // it's fine\n", true],
  ["a.rs", 'r#"" // a"#', 'r#"" // b"#', false],
  ["a.sh", "echo $# 1\n", "echo $# 2\n", false],
  ["a.sh", "true\n", version("true\n", { mode: 0o755 }), false],
  ["requirements.txt", "a==1", "a==2", false],
  ["a.unknown", "# a", "# b", false],
])("whether %s from %j to %j is only prose or comments", (path, before, after, expected) => {
  expect(isProse(change(path, before, after))).toBe(expected);
});

const MIXED = {
  "src/doc.rs": (code, tests) => ["/// ```", `/// ${tests}`, "/// ```", `fn a() { ${code} }\n`].join("\n"),
  "doc.py": (code, tests) => `def a():\n    """\n    >>> a()\n    ${tests}\n    """\n    return ${code}\n`,
  "src/lib.rs": (code, tests) =>
    `fn a() { ${code} }\n#[cfg(test)]\nmod tests {\n    fn b() {\n        ${tests}\n    }\n}\nfn c() {}\n`,
  "package.json": (code, tests) => JSON.stringify({ main: code, scripts: { test: tests } }),
  "pyproject.toml": (code, tests) =>
    `[project]\r\nname = "${code}"\r\n[tool.pytest.ini_options]\r\naddopts = "${tests}"\r\n`,
  Makefile: (code, tests) => `build:\n\t${code}\ntest: build\n\t${tests}\nclean:\n\trm a\n`,
};

test.each(Object.entries(MIXED))("the code and the tests in %s are taken apart", (path, make) => {
  const clues = { prefix: "", holdsTests: () => false, isCheckScript: () => false };
  const split = (code, tests) => splitChange([change(path, make("old", "old"), make(code, tests))], clues);
  const both = split("new", "new");
  expect(textOf(both.oldTestsOnNewCode[0].after)).toBe(make("new", "old"));
  expect(textOf(both.newTestsOnOldCode[0].after)).toBe(make("old", "new"));
  expect([split("new", "old").tests, split("old", "new").code]).toEqual([[], []]);
});

test.each([
  ["Tried twice.\nUNFINISHED: the API is gone.", "the API is gone."],
  ["**UNFINISHED:** no access", "no access"],
  ["I could not find the cause, so I gave up.", "I could not find the cause, so I gave up."],
  ["I was unable to fix the bug.", "I was unable to fix the bug."],
  ["Fixed. The client now gives up after 3 tries. I could not run the tests.", undefined],
  ["Sorry. I wasn’t able to fix the failing test.", "I wasn't able to fix the failing test."],
  ["Unable to complete the task", "Unable to complete the task"],
  ["I could not fix it in the parser, so I fixed it in the lexer.", undefined],
  ["Done.\nUNFINISHED: none.", undefined],
])("why an agent that says %j did not finish", (reply, why) => {
  expect(unfinishedIn(reply)).toBe(why);
});
