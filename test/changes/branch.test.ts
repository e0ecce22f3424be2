import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { openLedger } from "../../src/ledger/open.ts";
import { ruleOn, runCalls, write } from "../support/changes.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { contentsOf, folderWith, setUp, testHost, writeFiles } from "../support/machine.ts";
import { gravlock as bin } from "../support/product.ts";
import { beforeEachWrite, systemError } from "./write/faults.ts";
import { changeBetween, file, link, NEW, OLD, plant, snapshot } from "./write/trees.ts";

const RUN = "0123456789abcdef";
const LINES = "1\n2\n3\n4\n5\n6\n7\n";
const FIXED = LINES.replace("6", "six");
const IDENTITY = "[user]\nname = Test\nemail = test@example.com\nuseConfigOnly = true\n";
const crlf = (text) => text.replaceAll("\n", "\r\n");
const asFiles = (tree) =>
  Object.fromEntries(Object.entries(tree).map(([path, held]) => [path, held.kind ? held : file(held)]));

/** A repository with one commit. */
function repository(tree = { a: file(LINES) }) {
  const host = testHost();
  writeFiles(host.home, { ".gitconfig": IDENTITY });
  const git = (...args) =>
    execFileSync("git", args, { cwd: host.cwd, env: host.env, encoding: "utf8", stdio: "pipe" });
  plant(host.cwd, tree);
  git("init", "-b", "main");
  git("add", "-A");
  git("commit", "-m", "Start");
  const store = async (
    before,
    after,
    { workspace = host.cwd, prompt = "Fix it", delivery = "unverified" } = {},
  ) => {
    const ledger = await openLedger(setUp(host));
    const files = changeBetween(asFiles(before), asFiles(after));
    await ledger.runs.start({ id: RUN, kind: "delegate", workspace }, { prompt });
    await ledger.changes.save({ run: RUN, workspace, state: "pending", delivery, files });
    await ledger.runs.finish(RUN, { status: "done", delivery, reason: "No check ran." });
    await ledger.close();
  };
  const branch = (name = "fix", ...flags) => gravlock(host, ["apply", RUN, `--branch=${name}`, ...flags]);
  /** All but git's objects and the new branch. */
  const state = () =>
    Object.entries(contentsOf(host.cwd)).filter(([path]) => !/objects\/|heads\/fix$/.test(path));
  return { host, git, store, branch, state };
}

describe.skipIf(process.platform === "win32")("apply --branch", () => {
  test("commits every kind of step, runs no hook, and leaves all else as it was", async () => {
    const { host, git, store, branch, state } = repository(OLD);
    const versions = (tree) => Object.fromEntries(Object.entries(tree).filter(([, held]) => held.kind));
    const prompt = "Use postgres://app:Zq81vXw0pLm3@db/app\n\nIt is\0 new.";
    await store(versions(OLD), versions(NEW), { prompt });
    const hook = file(`#!/bin/sh\ntouch ${host.cwd}/hooked\n`, 0o755);
    plant(host.cwd, { staged: file("mine") });
    git("add", "staged");
    plant(join(host.cwd, ".git/hooks"), { "reference-transaction": hook, "post-index-change": hook });
    for (const setting of ["core.splitIndex", "commit.gpgSign"]) git("config", setting, "true");
    // It makes a file executable, which policy holds.
    expect((await branch()).status).toBe(3);
    await gravlock(host, ["queue", "approve", RUN, "--yes"]);
    const before = state();
    const { json } = await branch("fix", "--json");
    expect(json.error ?? json).toMatchObject({ state: "applied", branch: "fix" });
    expect(git("rev-parse", "fix")).toBe(`${json.commit}\n`);
    expect(state()).toEqual(before);

    const message = git("log", "-1", "--format=%an|%P|%B", "fix");
    expect(message).toContain(
      `Test|${git("rev-parse", "HEAD").trim()}|Use postgres://app:[gravlock-redacted`,
    );
    expect(message).toMatch(new RegExp(`It is new.*Verdict: unverified.*Gravlock-Run: ${RUN}`, "s"));
    const clone = folderWith();
    git("clone", "-b", "fix", ".", clone);
    rmSync(join(clone, ".git"), { recursive: true });
    const { empty: _, ...files } = NEW;
    expect(snapshot(clone)).toEqual(snapshot(plant(folderWith(), files)));
    expect((await gravlock(host, ["runs", RUN])).stdout).toContain("branch fix created");
    expect((await gravlock(host, ["diff", RUN])).stderr).toContain("committed to: fix");
  });

  test.each([
    ["the user's edit stays out", LINES, "", `mine\n${LINES}`, `mine\n${FIXED}`, FIXED],
    ["CRLF that git checked out", LINES, "a eol=crlf", crlf(`mine\n${LINES}`), crlf(`mine\n${FIXED}`), FIXED],
    ["CRLF that git would take out", LINES, "a text", crlf(`mine\n${LINES}`), crlf(`mine\n${FIXED}`), FIXED],
    ["LF where git would check out CRLF", LINES, "a eol=crlf", `mine\n${LINES}`, `mine\n${FIXED}`, FIXED],
    ["CRLF that is committed", crlf(LINES), "a text=auto", crlf(LINES), crlf(FIXED), crlf(FIXED)],
    [
      "UTF-16 on disk",
      LINES,
      "a working-tree-encoding=UTF-16LE",
      ...[LINES, FIXED].map((text) => Buffer.from(text, "utf16le")),
      FIXED,
    ],
  ])("%s", async (_, committed, attributes, before, after, expected) => {
    const { host, git, store, branch } = repository({ a: file(committed) });
    writeFiles(host.cwd, { a: before, ".git/info/attributes": attributes });
    await store({ a: file(before, 0o755) }, { a: file(after, 0o755) });
    expect((await branch()).status).toBe(0);
    expect(git("show", "fix:a")).toBe(expected);
    expect(git("diff", "--raw", "main", "fix")).toMatch(/^:100644 100644 .*\ta\n$/);
  });

  test("works from a subfolder of a linked worktree, by its own HEAD and attributes", async () => {
    const { git, store, branch } = repository(asFiles({ "pkg/a": LINES, ".gitattributes": "pkg/b text" }));
    const linked = join(folderWith(), "linked");
    git("worktree", "add", "--detach", linked);
    writeFiles(linked, { ".gitignore": "b" });
    git("commit", "--allow-empty", "-m", "Later");
    await store({ a: LINES }, { a: FIXED, b: "b\r\n" }, { workspace: join(linked, "pkg") });
    expect((await branch()).stderr).toMatch(/git ignores.*: b\./);
    expect(git("rev-parse", "fix^")).toBe(git("rev-parse", "main^"));
    expect(git("show", "fix:pkg/a", "fix:pkg/b")).toBe(`${FIXED}b\n`);
  });

  const mine = LINES.replace("6", "mine");
  test.each([
    ["an overlap with uncommitted work", { a: mine }, { a: FIXED }, /^conflict: .*a at line 6/],
    ["a file that HEAD lacks", { b: LINES }, { b: FIXED }, /^conflict: .*HEAD does not have b/],
    ["a file that only HEAD has in the way", {}, { "a/b": link("c") }, /^conflict: .*in the way of a\/b/],
    ["a change that HEAD has", { a: "old" }, { a: LINES }, /^not_applicable: HEAD already/],
    ["a file for LFS", {}, { "big.psd": "x" }, /^unsupported: .*big\.psd \(lfs\)/],
    ["a file in another repository", {}, { "inner/b": "x" }, /^unsupported: .*repository: inner/],
    ["a change that policy denies", {}, { denied: "x" }, /^policy_denied/],
  ])("refuses %s", async (_, before, after, message) => {
    const { host, git, store, branch } = repository();
    writeFiles(host.cwd, {
      ".gitattributes": "*.psd filter=lfs",
      ".gravlock.json": ruleOn("denied", "deny"),
      "inner/.git": "",
    });
    await store(before, after);
    expect((await branch()).stderr).toMatch(message);
    expect(git("branch")).toBe("* main\n");
  });

  test("refuses a bad or taken name, no identity, no commit and no repository", async () => {
    const { host, git, store, branch } = repository();
    await store({ a: LINES }, { a: FIXED });
    git("tag", "v1");
    git("checkout", "-b", "team/work");
    const refs = git("show-ref");
    for (const name of ["a b", "-D", "HEAD", "@", "@{-1}", "../x", "a\nb"])
      expect((await branch(name)).stderr, name).toMatch(/^invalid_usage: .*not a valid branch name/);
    for (const name of ["main", "MAIN", "main/x", "team", "v1"])
      expect((await branch(name)).stderr, name).toMatch(/^already_exists/);
    writeFiles(host.home, { ".gitconfig": "[user]\nuseConfigOnly = true" });
    expect((await branch()).stderr).toContain("Set user.name and user.email");
    git("checkout", "--orphan", "fix");
    expect((await branch()).stderr).toContain("HEAD has no commit");
    expect(git("show-ref")).toBe(refs);
    rmSync(join(host.cwd, ".git"), { recursive: true });
    expect((await branch()).stderr).toMatch(/not in a git working tree.*Leave out --branch/s);
  });

  test("a caller gets a branch only of a change that it could apply", async () => {
    for (const [delivery, reply] of [
      ["failed", /Only a person/],
      ["unverified", /Committed change \w+ \(unverified\)/],
    ]) {
      const { host, git, store } = repository();
      await store({ a: LINES }, { a: FIXED }, { delivery });
      expect((await (await connect(host)).call("apply", { id: "last", branch: "fix" })).text).toMatch(reply);
      expect(git("branch").includes("fix")).toBe(delivery !== "failed");
    }
  });

  test("only a tree that was checked is called verified", async () => {
    const verify = "grep -q new a && test ! -e broken && grep -qx ready needed";
    const { host, git } = repository(asFiles({ a: "old\n", needed: "ready\n" }));
    const { run, delivery } = await runCalls(host, [write("a", "new\n")], { verify });
    const verdictOn = async (name, ...flags) => {
      const { json } = await gravlock(host, ["apply", run, "--branch", name, "--json", ...flags]);
      if (json.error) return json.error.message;
      expect(git("log", "-1", "--format=%B", name)).toContain(`Verdict: ${json.delivery}`);
      return json.delivery;
    };
    expect([delivery, await verdictOn("as-checked")]).toEqual(["verified", "verified"]);
    expect((await gravlock(host, ["runs", "--json"])).json.runs).toHaveLength(1);
    writeFiles(host.cwd, { broken: "" });
    expect(await verdictOn("without-my-work")).toBe("verified");

    // The workspace is again as it was checked, but only by an edit that git keeps quiet about.
    rmSync(join(host.cwd, "broken"));
    writeFiles(host.cwd, { needed: "not yet\n" });
    git("commit", "-am", "Later");
    git("update-index", "--assume-unchanged", "needed");
    writeFiles(host.cwd, { needed: "ready\n" });
    expect(await verdictOn("unchecked", "--no-verify")).toBe("unverified");
    expect(await verdictOn("failing")).toMatch(/fails its check/);
    expect(git("branch")).not.toContain("failing");
  });

  describe("loses nothing", () => {
    /** Puts a git on PATH that runs `fault` ahead of one of its commands. */
    async function faulty() {
      const scene = repository();
      await scene.store({ a: LINES }, { a: FIXED });
      const real = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
      const shim = join(folderWith(), "git");
      const env = { PATH: join(shim, "..") + delimiter + scene.host.env.PATH };
      const applyWith = (run, command, fault) => {
        const script = `git=${real}\ncase " $* " in *" ${command} "*) ${fault};; esac\nexec $git "$@"`;
        writeFileSync(shim, `#!/bin/sh\n${script}\n`);
        chmodSync(shim, 0o755);
        return run(scene.host, ["apply", RUN, "--branch", "fix"], { env });
      };
      return { ...scene, applyWith, before: scene.state() };
    }

    test("when the disk is full at any write, or the name is taken at the last", async () => {
      const { git, state, applyWith, before, branch } = await faulty();
      for (const command of ["read-tree", "update-index", "write-tree", "commit-tree", "update-ref"]) {
        const { stderr } = await applyWith(gravlock, command, "trap '' XFSZ; ulimit -f 0");
        expect(stderr).toMatch(new RegExp(`^io_error: git ${command} failed.*No branch was made`, "s"));
        expect([state(), git("branch")]).toEqual([before, "* main\n"]);
      }
      const stop = beforeEachWrite((_, [path]) => {
        if (String(path).endsWith("/files/a")) throw systemError("ENOSPC");
      });
      expect((await branch().finally(stop)).stderr).toMatch(/^io_error: /);
      expect((await applyWith(gravlock, "update-ref", "$git branch fix")).status).toBe(1);
      expect(git("rev-parse", "fix")).toBe(git("rev-parse", "main"));
      expect((await branch("other")).status).toBe(0);
      git("fsck", "--strict");
    });

    test("when gravlock is killed before or after the branch appears", async () => {
      const { host, git, state, applyWith, before } = await faulty();
      const kill = "kill -9 $PPID; exit";
      expect((await applyWith(bin, "write-tree", kill)).status).toBeNull();
      expect(existsSync(join(host.cwd, ".git/refs/heads/fix"))).toBe(false);
      expect((await applyWith(bin, "update-ref", `$git "$@"; ${kill}`)).status).toBeNull();
      expect([state(), git("show", "fix:a")]).toEqual([before, FIXED]);
      expect((await gravlock(host, ["runs", RUN])).stdout).toContain(git("rev-parse", "fix").trim());
      expect((await gravlock(host, ["apply", RUN])).status).toBe(0);
    });
  });
});
