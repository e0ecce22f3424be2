import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { colourDiff } from "../../src/cli/colour-diff.ts";
import { openLedger } from "../../src/ledger/open.ts";
import { changeBetween, file } from "../changes/write/trees.ts";
import { ruleOn, runCalls, write } from "../support/changes.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { contentsOf, folderWith, setUp, testHost, writeFiles } from "../support/machine.ts";
import { allPages, BIN } from "../support/product.ts";

const RUN = "0123456789abcdef";
const SECRET = "postgres://app:Zq81vXw0pLm3@db/app";

async function store(host, workspace, files, prompt = "Fix it") {
  const ledger = await openLedger(setUp(host));
  await ledger.runs.start({ id: RUN, kind: "delegate", workspace }, { prompt });
  if (files)
    await ledger.changes.save({ run: RUN, workspace, state: "pending", delivery: "verified", files });
  await ledger.runs.finish(RUN, { status: "done", delivery: "verified", reason: "Fixes 1 test." });
  await ledger.close();
}

test("down a pipe, diff gives the exact bytes, with paths that apply from a repository's subfolder", async () => {
  const [old, now] = ["caf\xe9\r\n", `th\xe9\r\n\x1b[2J${SECRET}`].map((text) => Buffer.from(text, "latin1"));
  const host = testHost({ files: { "pkg/a.txt": old } });
  const where = { cwd: join(host.cwd, "pkg"), env: host.env, stdio: "pipe" };
  execFileSync("git", ["init", ".."], where);
  await store(
    host,
    where.cwd,
    changeBetween({ "a.txt": file(old) }, { "a.txt": file(now), bin: file("\0") }),
  );
  const input = execFileSync(process.execPath, [BIN, "diff", "last"], where);
  execFileSync("git", ["apply"], { ...where, input });
  expect(contentsOf(where.cwd)).toEqual({ "a.txt": now.toString("latin1"), bin: "\0" });

  rmSync(where.cwd, { recursive: true });
  expect(await gravlock(host, ["diff", "01"])).toMatchObject({
    stdout: expect.stringMatching(/^diff --git a\/a.txt/),
    stderr: expect.stringMatching(/task: Fix it\ndelivery: verified. Fixes 1 test.\nstate: pending/),
  });
  const { json } = await gravlock(host, ["diff", "01", "--json"]);
  expect(json).toMatchObject({ run: RUN, state: "pending", diff: expect.stringContaining("redacted") });
});

test("a terminal gets colour unless NO_COLOR is set, and never the file's own control codes", () => {
  const diff = "diff --git a/a b/a\n--- a/a\n@@ -1 +1 @@\n--- x\n+\x1b[2J\ry\n z\n";
  expect(colourDiff(diff, {}).replaceAll("\x1b", "^")).toBe(
    "^[1mdiff --git a/a b/a^[0m\n^[1m--- a/a^[0m\n^[36m@@ -1 +1 @@^[0m\n^[31m--- x^[0m\n^[32m+�[2J�y^[0m\n z\n",
  );
  expect(colourDiff(diff, { NO_COLOR: "1" })).toBe(diff.replace("\x1b[2J\r", "�[2J�"));
});

test("the tool shows a run in pages, without secrets or what a model may not see", async () => {
  const host = testHost({ files: { ".gravlockignore": "plans/\n", "deep/.gitignore": "local.yml\n" } });
  const closed = { ".env": file("closed"), "plans/q.md": file("closed"), "deep/local.yml": file("closed") };
  const open = { "db.yml": file(`url: ${SECRET}\n`), "new/long.txt": file("line\n".repeat(3000)) };
  await store(host, host.cwd, changeBetween({}, { ...closed, ...open }), `Connect to ${SECRET}`);
  const server = await connect(host);
  const pages = await allPages(server, (await server.call("diff", { id: "last" })).text);
  expect(pages[0]).toMatch(/leaves out 3 files.*task: Connect to .*Fixes 1 test.*state: pending.*db\.yml/s);
  expect(pages.join("\n").match(/^\+line$/gm)).toHaveLength(3000);
  expect(pages.join("")).not.toMatch(/closed|plans|local|Zq81/);

  const stranger = await connect(host, { roots: [folderWith()] });
  for (const id of [RUN, "0", "last"]) {
    const { text } = await stranger.call("diff", { id });
    expect(text).toContain("code: not_found");
    expect(text).not.toContain(host.cwd);
  }
});

test("a run with no change is an error to the command, and still shown by the tool", async () => {
  const host = testHost();
  await store(host, host.cwd, undefined);
  expect(await gravlock(host, ["diff", RUN])).toMatchObject({ status: 1, stdout: "" });
  expect((await (await connect(host)).call("diff", { id: RUN })).text).toMatch(
    /Fix it.*no change is stored/s,
  );
});

test("a caller undoes only within its roots and what policy leaves to it, and is on record", async () => {
  const host = testHost();
  const { run } = await runCalls(host, [write("a", "a")]);
  const server = await connect(host);
  const undo = async () => (await server.call("undo", { id: run })).text;
  const elsewhere = folderWith();
  await gravlock(host, ["apply", run, "--workspace", elsewhere]);
  expect(await undo()).toContain("code: outside_workspace");
  expect(contentsOf(elsewhere)).toEqual({ a: "a" });
  await gravlock(host, ["undo", run]);

  expect((await server.call("apply", { id: run })).text).toContain(`call undo with id="${run}"`);
  writeFiles(host.cwd, { ".gravlock.json": ruleOn("a", "review") });
  expect(await undo()).toContain("Only a person can undo it");
  rmSync(join(host.cwd, ".gravlock.json"));
  expect(await undo()).toMatch(/^Undid change/);
  expect(contentsOf(host.cwd)).toEqual({});
  const { history } = (await gravlock(host, ["runs", run, "--json"])).json;
  expect(history.at(-1)).toMatchObject({ what: "undone", by: "caller" });
});
