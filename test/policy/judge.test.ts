import { describe, expect, test } from "vitest";
import { explain, judge } from "../../src/policy/index.ts";
import { buildPolicy } from "../../src/policy/policy.ts";
import { policySchema } from "../../src/policy/schema.ts";
import { change, version } from "./changes.ts";

const policyOf = (user = {}, workspace = {}, more = {}) =>
  buildPolicy({
    user: [{ name: "user", data: user }],
    around: [{ name: "repo", data: workspace, prefix: "" }],
    ...more,
  });
const outcome = (policy, subject) => {
  const { verdict, code } = judge(policy, subject);
  return code ?? verdict;
};
const read = (path) => ({ kind: "read", path });
const edit = (path, before = "a\n", after = "b\n") => ({
  kind: "edit",
  path,
  change: change(path, before, after),
});
const link = (path, target) => edit(path, null, version(target, { kind: "symlink", mode: 0o777 }));
const defaults = policyOf();
const allowAll = policyOf({ paths: [{ match: "**", on: "both", decision: "allow" }] });

describe("paths", () => {
  test.each([
    "src/a.ts",
    ".gitignore",
    ".env.example",
    "src/git/a.ts",
    "src/agents/a.ts",
    "..a",
    "src/dist/a.ts",
    "package.json",
  ])("%s is ordinary", (path) => expect(outcome(defaults, edit(path))).toBe("allow"));

  test.each([
    ".git",
    "a/.git/config",
    ".GIT/x",
    ".git./x",
    ".git /x",
    "GIT~1/x",
    ".git::$INDEX_ALLOCATION/x",
    ".g\u200cit/x",
    "a\\.git\\x",
    ".env",
    ".ENV.",
    ".env::$DATA",
    "ENV~1",
    ".\u017fsh/config",
    "a:b.pem",
    "a/../.env",
  ])("%j can be neither read nor written, whatever is allowed", (path) =>
    expect([outcome(allowAll, read(path)), outcome(allowAll, edit(path))]).toEqual([
      "protected_path",
      "protected_path",
    ]),
  );

  test.each([
    ".gravlock.json",
    "GRAVLO~1.JSO",
    "a/.gravlockignore",
    ".claude/settings.json",
    "CLAUDE~1/x",
    "pkg/AGENTS.md",
    "gemini.MD",
    ".vscode/mcp.json",
    ".mcp.json",
  ])("%s can be read and not written", (path) =>
    expect([outcome(defaults, read(path)), outcome(allowAll, edit(path))]).toEqual([
      "allow",
      "protected_path",
    ]),
  );

  test.each(["..", "../a", "a/../../b", "/etc/passwd", "C:\\a", "~/a", "..\\a"])("%s is outside", (path) => {
    expect(outcome(allowAll, read(path))).toBe("outside_workspace");
  });

  test("allowSecrets opens the secret files that it lists, and never .git", () => {
    const policy = policyOf({}, {}, { allowSecrets: [".env.test", ".git/**"] });
    expect([".env.test", ".env", ".git/config"].map((path) => outcome(policy, read(path)))).toEqual([
      "allow",
      "protected_path",
      "protected_path",
    ]);
  });

  test.each([
    ["*.sql", "db/a.SQL", "db/a.sqlx"],
    ["/db", "db/x/a", "src/db/a"],
    ["db/", "src/db/a", "dbx/a"],
    ["src\\auth\\**", "src/auth/.a", "src/author"],
    ["app/(shop)/[id]/**", "app/(shop)/[id]/a", "app/shop/[id]/a"],
    ["**/a/**/a/**/b", "x/a/a/y/b/c", "a/b/a"],
    ["db/[!a]*", "db/b.sql", "db/a.sql"],
    ["*.sql", "a\nb.sql", "sql"],
    ["c++/*.{h,cc}", "c++/a.h", "cc/a.h"],
    ["caf\u00e9/**", "cafe\u0301/a", "cafe/a"],
  ])("%s matches %s and not %s", (match, hit, miss) => {
    const policy = policyOf({ paths: [{ match, decision: "deny" }] });
    expect([edit(hit), edit(miss), read(hit)].map((each) => outcome(policy, each))).toEqual([
      "policy_denied",
      "allow",
      "allow",
    ]);
  });

  test("a glob in which JSON took a backslash for an escape is refused", () => {
    const written = JSON.parse('{"paths": [{"match": "db\\roles", "decision": "deny"}]}');
    expect(policySchema.safeParse(written).error.message).toContain("holds a control character");
  });

  test("the strictest rule wins, and all are explained", () => {
    const policy = policyOf(
      {
        paths: [
          { match: "db", decision: "allow" },
          { match: "*.sql", decision: "review" },
        ],
      },
      { paths: [{ match: "db/a.sql", decision: "deny", reason: "it has shipped" }] },
    );
    expect(explain(policy, edit("db/a.sql"))).toEqual([
      {
        verdict: "deny",
        rule: "repo: paths[0]",
        reason: "Changing db/a.sql is denied: it has shipped.",
        code: "policy_denied",
      },
      {
        verdict: "review",
        rule: "user: paths[1]",
        reason: "Changing db/a.sql needs review by user: paths[1].",
      },
      { verdict: "allow", rule: "user: paths[0]", reason: "Changing db/a.sql is allowed by user: paths[0]." },
    ]);
  });
});

describe("edits", () => {
  const binary = (length, mode) => version(Buffer.alloc(length), { mode });

  test.each([
    ["a new test", edit("test/a.test.ts", null)],
    ["a deleted file", edit("src/a.ts", "a", null)],
    ["a small binary", edit("logo.png", null, binary(2000))],
    ["a new script", edit("run.sh", null, version("ls", { mode: 0o755 }))],
    ["a small edit to a large file", edit("a.csv", "a".repeat(2 ** 21), "a".repeat(2 ** 21 + 1))],
    ["a generator that writes the marker", edit("gen.ts", 'const head = "// @generated";')],
    ["a link to a neighbour", link("a/b", "../c/d")],
  ])("%s is allowed", (_, subject) => expect(outcome(defaults, subject)).toBe("allow"));

  test.each([
    ["a lock file", edit("web/package-lock.json")],
    ["build output", edit("dist/a.js")],
    ["a workflow", edit(".github/workflows/ci.yml")],
    ["a marked file", edit("a.go", "// Code generated by x. DO NOT EDIT.\n")],
    ["a marked UTF-16 file", edit("a.cs", version(Buffer.from("\ufeff// <auto-generated>\r\n", "utf16le")))],
    ["a file made executable", edit("a", "a", version("a", { mode: 0o755 }))],
    ["a compiled program", edit("a", null, binary(9, 0o755))],
  ])("%s is held, unless the user allows it", (_, subject) => {
    expect([outcome(defaults, subject), outcome(allowAll, subject)]).toEqual(["review", "allow"]);
  });

  test("a file is judged in the encoding that the user names for it", () => {
    const policy = buildPolicy({ encodings: { "*.rc": "utf-16le" } });
    const wide = (text) => version(Buffer.from(text, "utf16le"));
    const large = "a".repeat(2 ** 21);
    expect(outcome(policy, edit("a.rc", wide("// <auto-generated>\r\n")))).toBe("review");
    expect(outcome(policy, edit("a.rc", wide(large), wide(`${large}b`)))).toBe("allow");
  });

  test.each([
    ["a", "../b", "outside_workspace"],
    ["a", "/etc", "outside_workspace"],
    ["a", "link/../b", "outside_workspace"],
    ["a/b", "../.git/hooks", "protected_path"],
    ["a", ".env", "protected_path"],
    [".vscode", "docs", "protected_path"],
  ])("a link from %s to %s is %s", (path, target, code) =>
    expect(outcome(allowAll, link(path, target))).toBe(code),
  );

  test("size is held, then denied", () => {
    const lines = [10_000, 10_001, 100_001].map((changedLines) =>
      outcome(defaults, { kind: "edit", path: "a", changedLines }),
    );
    expect(lines).toEqual(["allow", "review", "too_large"]);
    expect(outcome(defaults, edit("a.png", binary(2 ** 21), binary(2 ** 21)))).toBe("review");
  });

  test("the user can raise a limit, and a workspace can only lower it", () => {
    const files = (review) => ({ limits: { files: { review } } });
    const subject = { kind: "change", files: 550, changedLines: 1 };
    const policies = [policyOf(files(600)), policyOf({}, files(600)), policyOf(files(600), files(10))];
    expect(policies.map((policy) => outcome(policy, subject))).toEqual(["allow", "review", "review"]);
  });
});

test("the web and custom functions are open until a rule says otherwise", () => {
  const policy = policyOf(
    { web: "allow", functions: [{ name: "deploy", decision: "review" }] },
    { web: "deny" },
  );
  const subjects = [{ kind: "web" }, { kind: "custom", name: "deploy" }, { kind: "custom", name: "lookup" }];
  expect(subjects.map((each) => outcome(defaults, each))).toEqual(["allow", "allow", "allow"]);
  expect(subjects.map((each) => outcome(policy, each))).toEqual(["policy_denied", "review", "allow"]);
});
