import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, rmSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { gitChange } from "../../src/workspace/git/diff.ts";
import { contentsOf, folderWith, setUp, testHost, writeFiles } from "../support/machine.ts";

const posix = test.skipIf(process.platform === "win32");
const NOTHING = { files: {}, unstaged: {}, unread: {} };

function repository(committed) {
  const { system, host } = setUp(testHost());
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
      cwd: host.cwd,
      env: host.env,
      stdio: "pipe",
    });
  const write = (files) => writeFiles(host.cwd, files);
  const commit = (files, folder = ".") => {
    write(files);
    git("-C", folder, "init", "-b", "main");
    git("-C", folder, "add", "-A");
    git("-C", folder, "commit", "-m", "Work");
  };
  const at = (path) => join(host.cwd, path);
  const text = (version) => version && Buffer.from(version.bytes).toString();
  const texts = (files) =>
    Object.fromEntries(files.map(({ path, before, after }) => [path, [text(before), text(after)]]));
  const change = async (options = {}, folder = ".") => {
    const where = { system, folder: at(folder), signal: undefined };
    const { files, unstaged, unread } = await gitChange(where, { staged: false, ...options });
    const reasons = Object.fromEntries(unread.map(({ path, reason }) => [path, reason]));
    return { files: texts(files), unstaged: texts(unstaged), unread: reasons };
  };
  commit(committed);
  return { git, write, commit, at, change };
}

test("the change runs to the working tree, or to the index and on from there", async () => {
  const { git, write, at, change } = repository({
    twice: "1",
    back: "1",
    old: "moved",
    gone: "1",
    same: "1",
  });
  write({ twice: "2", back: "2", intended: "soon" });
  git("add", "twice", "back");
  git("add", "-N", "intended");
  git("mv", "old", "new");
  write({ twice: "3", back: "1", fresh: "1", same: "1" });
  rmSync(at("gone"));
  const moved = { old: ["moved", null], new: [null, "moved"] };
  const loose = { gone: ["1", null], fresh: [null, "1"], intended: [null, "soon"] };
  expect(await change()).toEqual({ ...NOTHING, files: { twice: ["1", "3"], ...moved, ...loose } });
  expect(await change({ staged: true })).toEqual({
    files: { twice: ["1", "2"], back: ["1", "2"], ...moved },
    unstaged: { twice: ["2", "3"], back: ["2", "1"], ...loose },
    unread: {},
  });
});

test("a base counts from the merge base, and only the workspace counts", async () => {
  const { git, commit, write, change } = repository({ "app/a": "1", outside: "1" });
  commit({ "app/theirs": "1" });
  git("checkout", "-b", "topic", "HEAD~");
  commit({ "app/a": "2", outside: "2" });
  write({ "app/b": "1", beyond: "1" });
  expect(await change({ base: "main" }, "app")).toEqual({
    ...NOTHING,
    files: { a: ["1", "2"], b: [null, "1"] },
  });
});

test("what git does not watch, or finds unchanged, is no part of the change", async () => {
  const files = { skipped: "1", assumed: "1", missing: "1", huge: "", edited: "1", "far/a": "1" };
  const { git, commit, write, at, change } = repository(files);
  truncateSync(at("huge"), 33 * 1024 * 1024);
  commit({});
  utimesSync(at("huge"), 1, 1);
  git("update-index", "--skip-worktree", "skipped");
  git("update-index", "--assume-unchanged", "assumed", "missing");
  write({ skipped: "private", assumed: "private", edited: "2" });
  rmSync(at("missing"));
  const edit = { ...NOTHING, files: { edited: ["1", "2"] } };
  expect(await change()).toEqual(edit);
  write({ skipped: "1" });
  git("sparse-checkout", "set", "--sparse-index", "near");
  expect(readdirSync(at("."))).not.toContain("far");
  expect(await change()).toEqual(edit);
});

test("stored sides have the line endings of the working tree", async () => {
  const lines = "a\nb\n";
  const { git, write, change } = repository({
    ".gitattributes": "app/*.bat eol=crlf\n",
    "app/dos.bat": lines,
    "app/unix.bat": lines,
    "app/resaved.bat": lines,
    "app/plain": lines,
  });
  write({ "app/dos.bat": "a\r\nc\r\n", "app/unix.bat": "a\nc\n", "app/resaved.bat": "a\r\nb\r\n" });
  const dos = ["a\r\nb\r\n", "a\r\nc\r\n"];
  expect((await change({}, "app")).files).toEqual({ "dos.bat": dos, "unix.bat": [lines, "a\nc\n"] });
  git("config", "core.autocrlf", "true");
  write({ "app/plain": "a\r\nc\r\n" });
  git("add", "app/plain");
  expect((await change({ staged: true }, "app")).files).toEqual({ plain: dos });
});

test("an LFS file that still has the digest in its pointer has not changed", async () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${sha256("one")}\nsize 3\n`;
  const { git, write, change } = repository({
    ".gitattributes": "*.bin filter=lfs\n",
    "a.bin": pointer,
    "b.bin": pointer,
  });
  git("config", "filter.lfs.process", "git-lfs filter-process");
  write({ "a.bin": "one", "b.bin": "two" });
  expect(await change()).toEqual({ ...NOTHING, unread: { "b.bin": "filtered" } });
});

test("work in a submodule is part of the change, committed there or not", async () => {
  const { git, commit, write, change } = repository({ a: "1" });
  commit({ "lib/deep/c": "1" }, "lib/deep");
  commit({ "lib/b": "1" }, "lib");
  commit({});
  expect(await change()).toEqual(NOTHING);
  write({ "lib/b": "2", "lib/new": "1", "lib/deep/c": "2" });
  const work = { "lib/b": ["1", "2"], "lib/new": [null, "1"], "lib/deep/c": ["1", "2"] };
  expect(await change()).toEqual({ ...NOTHING, files: work });
  expect(await change({ staged: true })).toEqual({ ...NOTHING, unstaged: work });
  commit({}, "lib");
  expect(await change()).toEqual({ ...NOTHING, files: work });
  expect(await change({ staged: true })).toEqual({ ...NOTHING, unstaged: work });
  commit({}, "lib/deep");
  commit({}, "lib");
  git("add", "lib");
  write({ "lib/b": "3" });
  expect(await change({ staged: true })).toEqual({
    files: work,
    unstaged: { "lib/b": ["2", "3"] },
    unread: {},
  });
});

posix("links, modes and odd names are compared, no filter runs, and nothing is written", async () => {
  const marks = folderWith();
  const { git, commit, write, at, change } = repository({ ".gitattributes": "*.f filter=f\n", "a.f": "1" });
  symlinkSync("one", at("link"));
  commit({ "lib/.gitattributes": "*.f filter=inner\n", "lib/b.f": "1" }, "lib");
  commit({ run: "1", " line\nbreak": "1" });
  rmSync(at("link"));
  symlinkSync("two", at("link"));
  chmodSync(at("run"), 0o700);
  write({ "a.f": "2", " line\nbreak": "2" });
  git("add", "a.f");
  write({ "lib/b.f": "2" });
  for (const step of ["clean", "smudge"]) {
    git("config", `filter.f.${step}`, `touch ${marks}/${step}`);
    git("-C", "lib", "config", `filter.inner.${step}`, `touch ${marks}/${step}`);
  }
  const before = contentsOf(at("."));
  expect(await change({ staged: true })).toEqual({
    files: {},
    unstaged: { link: ["one", "two"], run: ["1", "1"], " line\nbreak": ["1", "2"] },
    unread: { "a.f": "filtered", "lib/b.f": "filtered" },
  });
  expect([readdirSync(marks), contentsOf(at("."))]).toEqual([[], before]);
});
