import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openRepository } from "../../../src/workspace/git/repository.ts";
import { gravlock } from "../../support/in-process.ts";
import { contentsOf, errorOf, folderWith, setUp, testHost } from "../../support/machine.ts";
import { finding, ONE_EDIT, reply, repository } from "./repository.ts";

const posix = test.skipIf(process.platform === "win32");
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const reasons = ({ omitted }) => Object.fromEntries(omitted.map(({ path, reason }) => [path, reason]));

test("staged, unstaged and untracked work is sent, with renames and deletions, and no ignored file", async () => {
  const { git, host, review, sent } = await repository({
    committed: {
      ".gitignore": "*.log\n",
      staged: "1\n",
      unstaged: "1\n",
      gone: "bye\n",
      old: "moved\n",
      same: "s\n",
      kept: "k\n",
    },
    changed: {
      staged: "2\n",
      unstaged: "3\n",
      fresh: "new\n",
      intended: "soon\n",
      "x.log": "noise\n",
      same: "s\n",
    },
  });
  git("add", "staged");
  git("add", "-N", "intended");
  git("mv", "old", "renamed");
  git("rm", "--cached", "kept");
  rmSync(join(host.cwd, "gone"));
  const { json, status } = await review("--json", "--focus", "locking, as in @same");
  expect(json).toMatchObject({
    reviewed: ["fresh", "gone", "intended", "renamed", "staged", "unstaged"],
    omitted: [],
    complete: true,
  });
  expect(status).toBe(0);
  for (const text of [
    "-1\n+2\n",
    "-1\n+3\n",
    "+new\n",
    "1| new\n",
    "-bye\n",
    "rename from old\n",
    "locking, as in @same",
  ])
    expect(sent()).toContain(text);
  expect(sent()).not.toContain("noise");
});

test("--staged sends the index, and checks quotes against it", async () => {
  const { git, write, review, sent } = await repository({
    ...ONE_EDIT,
    model: () => reply(finding(), finding({ quote: "later" })),
  });
  git("add", "a.ts");
  write({ "a.ts": "later\n", "b.ts": "later\n" });
  const { json } = await review("--staged", "--json");
  expect(sent()).not.toContain("later");
  expect(json).toMatchObject({ findings: [{ quote: "const a = 2;" }], unconfirmed: [{ quote: "later" }] });
});

test("in a hook of git commit -a, --staged reads the index that is being committed", async () => {
  const { git, host, sent } = await repository(ONE_EDIT);
  host.env.GIT_INDEX_FILE = join(host.cwd, ".git", "next-index");
  git("add", "a.ts");
  await gravlock(host, ["review", "--staged"]);
  expect(sent()).toContain("+const a = 2;");
});

test("--base runs from the merge base to the working tree", async () => {
  const { git, write, commit, review } = await repository({
    committed: { a: "1\n" },
    changed: { theirs: "1\n" },
  });
  commit();
  git("checkout", "-b", "topic", "HEAD~");
  write({ ours: "1\n" });
  commit();
  write({ pending: "1\n" });
  expect((await review("--base", "main", "--json")).json.reviewed).toEqual(["ours", "pending"]);
});

test("a bad ref or path is refused before any call, and no ref is read as an option", async () => {
  const { host, review, requests } = await repository(ONE_EDIT);
  const cases = [
    [["--base=--output=mark"], "invalid_usage"],
    [["--base", "HEAD\nHEAD"], "invalid_usage"],
    [["--base", ""], "invalid_usage"],
    [["--base", "main", "--staged"], "invalid_usage"],
    [[".."], "outside_workspace"],
    [["*.ts"], "not_found"],
  ];
  for (const [args, code] of cases) expect((await review("--json", ...args)).json.error.code).toBe(code);
  expect(existsSync(join(host.cwd, "mark"))).toBe(false);
  expect(requests).toEqual([]);
});

test("a folder with no repository is an error", async () => {
  const { status, stderr } = await gravlock(testHost(), ["review"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("is not in a git working tree")]);
});

test("a machine with no git is an error", async () => {
  const { system, host } = setUp(testHost({ platform: "win32", env: { PATH: "" } }));
  expect((await errorOf(openRepository({ system, folder: host.cwd, signal: undefined }))).code).toBe(
    "not_installed",
  );
});

posix("paths are literal, odd names survive, and no commit is needed", async () => {
  const names = ["-n", ":(top)x", "[id].ts", 'a "b".ts', "line\nbreak", "語 é.ts"];
  const { git, review } = await repository({
    changed: Object.fromEntries([...names, "i.ts"].map((name) => [name, "x\n"])),
  });
  expect((await review("--json", "--", ...names)).json.reviewed).toEqual(names);
  git("add", "-A");
  expect((await review("--json", "--staged", "--", ...names)).json.reviewed).toEqual(names);
});

test("nothing outside a workspace inside a repository is sent", async () => {
  const { git, review, sent } = await repository({
    committed: { "app/a": "1\n", beyond: "private\n", "elsewhere.txt": "moves in\n" },
    changed: { "app/a": "2\n", beyond: "private too\n", "app2/b": "private\n" },
  });
  git("mv", "elsewhere.txt", "app/b");
  expect((await review("--workspace", "app", "--json")).json.reviewed).toEqual(["a", "b"]);
  expect(sent()).not.toMatch(/private|elsewhere/);
});

posix("a symlink is sent as its target's name, and is never followed", async () => {
  const outside = folderWith({ a: "private\n" });
  const { host, review, sent } = await repository({ committed: { "lib/a": "1\n", run: "x\n" } });
  rmSync(join(host.cwd, "lib"), { recursive: true });
  symlinkSync(outside, join(host.cwd, "lib"));
  chmodSync(join(host.cwd, "run"), 0o775);
  expect((await review("--json")).json.reviewed).toEqual(["lib", "lib/a", "run"]);
  expect(sent()).toContain(`+${outside}`);
  expect(sent()).toContain("new mode 100755");
  expect(sent()).not.toContain("private\n");
});

test("UTF-16 and CRLF files are diffed and checked as text", async () => {
  const { review, sent } = await repository({
    committed: { wide: utf16("one\r\ntwo\r\n"), dos: "first\nsecond\n" },
    changed: { wide: utf16("one\r\nzwölf\r\n"), dos: "first\r\nlast\r\n" },
    model: () => reply(finding({ file: "wide", quote: "one\nzwölf" })),
  });
  expect((await review("--json")).json.findings).toMatchObject([{ file: "wide", startLine: 1, endLine: 2 }]);
  expect(sent()).toContain(" first\n-second\n+last\n");
});

test("whatever is left out is named, and a named lock file is reviewed", async () => {
  const { git, host, review, requests } = await repository({
    committed: { ".gravlockignore": "private/\n", ".env": "A=1\n", dos: "a\n" },
    changed: {
      "private/a": "x\n",
      "a.bin": Buffer.of(0, 1, 2),
      "yarn.lock": "x\n",
      dos: "a\r\n",
      "nested/a": "x\n",
    },
  });
  git("-C", "nested", "init");
  git("mv", ".env", "notes");
  mkdirSync(join(host.cwd, "module"));
  git("update-index", "--add", "--cacheinfo", `160000,${git("rev-parse", "HEAD")},module`);
  const { json } = await review("--json");
  expect(reasons(json)).toEqual({
    "private/a": "ignored",
    "a.bin": "binary",
    "yarn.lock": "generated",
    dos: "same_text",
    nested: "submodule",
    module: "submodule",
    notes: "secret",
  });
  expect(json.notices).toHaveLength(6);
  expect((await review()).stdout).toBe("Nothing was reviewed. 7 changed files left out.\n");
  expect(requests).toEqual([]);
  expect((await review("--json", "yarn.lock", "notes")).json.reviewed).toEqual(["yarn.lock"]);
});

test("a conflict is reviewed as it stands on disk, and leaves a staged review incomplete", async () => {
  const { git, write, commit, review, sent } = await repository(ONE_EDIT);
  commit();
  git("checkout", "-b", "topic", "HEAD~");
  write({ "a.ts": "const a = 3;\n" });
  commit();
  expect(() => git("merge", "main")).toThrow();
  const staged = await review("--staged", "--json");
  expect([staged.status, reasons(staged.json)]).toEqual([1, { "a.ts": "unmerged" }]);
  await review();
  expect(sent()).toContain("+<<<<<<< HEAD\n const a = 3;\n");
});

test("a hunk from the middle of a key is redacted", async () => {
  const armour = (edge) => `-----${edge} RSA PRIVATE ${"KEY"}-----`;
  const body = Array.from({ length: 20 }, (_, at) => `${"Qk9EWQ".repeat(10)}${1000 + at}`);
  const file = (lines, last) => [armour("BEGIN"), ...lines, armour("END"), last].join("\n");
  const { review, sent } = await repository({
    committed: { "k.ts": file(body, "one") },
    changed: { "k.ts": file(body.toSpliced(10, 1), "two") },
  });
  expect((await review()).stderr).toContain("Redacted 1 secret: k.ts:1 (private-key)");
  expect(sent()).toContain("+two");
  expect(sent()).not.toContain("Qk9EWQ");
});

test("an empty diff needs no backend", async () => {
  const { host } = await repository({ committed: { a: "1\n" }, changed: { a: "1\n" } });
  const env = { GRAVLOCK_BACKEND: undefined, GEMINI_API_KEY: undefined };
  expect(await gravlock(host, ["review"], { env })).toMatchObject({
    status: 0,
    stdout: "There are no changes to review.\n",
  });
});

posix("git runs none of the repository's programs, and .git stays as it was", async () => {
  const marks = folderWith();
  const mark = (name) => `touch ${marks}/${name}; false`;
  const attributes = "*.c filter=One.c\n*.p filter=two\n*.t diff=text\n";
  const { git, host, write, review } = await repository({
    committed: {
      ".gitattributes": attributes,
      "a.c": "1\n",
      "a.p": "1\n",
      "a.t": "1\n",
      plain: "1\n",
      touched: "1\n",
    },
    changed: { "a.c": "2\n", "a.p": "2\n", "a.t": "2\n", plain: "2\n" },
  });
  git("add", "plain");
  utimesSync(join(host.cwd, "touched"), 1, 1);
  const programs = [
    "diff.external",
    "diff.text.textconv",
    "core.fsmonitor",
    "filter.One.c.clean",
    "filter.two.process",
    "core.pager",
  ];
  for (const name of programs) git("config", name, mark(name));
  write({ ".git/hooks/post-index-change": `#!/bin/sh\n${mark("hook")}\n` });
  chmodSync(join(host.cwd, ".git/hooks/post-index-change"), 0o755);
  git("config", "filter.One.c.required", "true");
  const before = contentsOf(join(host.cwd, ".git"));

  const { json } = await review("--json");
  expect([json.reviewed, reasons(json)]).toEqual([
    ["a.t", "plain"],
    { "a.c": "filtered", "a.p": "filtered" },
  ]);
  expect((await review("--staged", "--json")).json.reviewed).toEqual(["plain"]);
  expect((await review("--base", "main", "--json")).json.complete).toBe(true);
  expect(readdirSync(marks)).toEqual([]);
  expect(contentsOf(join(host.cwd, ".git"))).toEqual(before);

  // Plain git does run them.
  expect(() => git("diff")).toThrow();
  expect(readdirSync(marks)).toEqual(expect.arrayContaining(["core.fsmonitor", "filter.One.c.clean"]));
});

posix("a blob that a partial clone lacks is not fetched, and fails the review", async () => {
  const marks = folderWith();
  const { git, host, review } = await repository(ONE_EDIT);
  const id = git("rev-parse", "HEAD:a.ts");
  rmSync(join(host.cwd, ".git/objects", id.slice(0, 2), id.slice(2)));
  git("config", "remote.origin.url", marks);
  git("config", "remote.origin.promisor", "true");
  git("config", "remote.origin.uploadpack", `touch ${marks}/fetched; false`);
  expect((await review()).status).toBe(1);
  expect(readdirSync(marks)).toEqual([]);

  host.env.GIT_NO_LAZY_FETCH = "0";
  expect(() => git("cat-file", "-p", id)).toThrow();
  expect(readdirSync(marks)).toEqual(["fetched"]);
});

test("a tracked file is reviewed even though .gitignore matches it", async () => {
  const { review } = await repository({
    ...ONE_EDIT,
    changed: { ...ONE_EDIT.changed, ".gitignore": "*.ts\n" },
  });
  expect((await review("--json")).json).toMatchObject({ reviewed: [".gitignore", "a.ts"], omitted: [] });
});

test("a file that policy forbids reading is not sent, when named or renamed either", async () => {
  const policy = { paths: [{ match: "customers", on: "read", decision: "deny" }] };
  const { git, review, sent } = await repository({
    committed: { ...ONE_EDIT.committed, "customers/a.csv": "PRIVATE\n", "customers/b.csv": "PRIVATE too\n" },
    changed: { ...ONE_EDIT.changed, "customers/a.csv": "PRIVATE 2\n" },
    config: { policy },
  });
  git("mv", "customers/b.csv", "b.csv");
  const { json } = await review("--json");
  expect([json.reviewed, reasons(json)]).toEqual([
    ["a.ts"],
    { "b.csv": "denied", "customers/a.csv": "denied" },
  ]);
  expect(reasons((await review("--json", "customers/a.csv")).json)).toEqual({ "customers/a.csv": "denied" });
  expect(sent()).not.toContain("PRIVATE");
});

test("a broken policy in a subfolder fails the review of that folder's files", async () => {
  const { review, requests } = await repository({
    committed: { "app/.gravlock.json": "{", "app/a.ts": "1\n" },
    changed: { "app/a.ts": "2\n" },
  });
  const { json, status } = await review("--json");
  expect([json.error.code, status, requests]).toEqual(["invalid_policy", 2, []]);
});

test("a notebook is reviewed without its images, however large they are", async () => {
  const notebook = (code, image) =>
    JSON.stringify({ cells: [{ source: [code], outputs: [{ data: { "image/png": image } }] }] }, null, 1);
  const { review, sent } = await repository({
    committed: { "a.ipynb": notebook("x = 1", "A".repeat(500)), "b.ipynb": notebook("y", "A".repeat(500)) },
    changed: { "a.ipynb": notebook("x = 2", "B".repeat(5e6)), "b.ipynb": notebook("y", "B".repeat(500)) },
  });
  const { json } = await review("--json");
  expect([json.complete, json.reviewed, reasons(json)]).toEqual([true, ["a.ipynb"], { "b.ipynb": "binary" }]);
  expect(sent()).toMatch(/^\+ +"x = 2"/m);
  expect(sent()).not.toMatch(/AAAA|BBBB/);
});
