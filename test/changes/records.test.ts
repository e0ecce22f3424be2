import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readExport } from "../../src/admin/records/export.ts";
import { pastTime } from "../../src/cli/past-time.ts";
import { remove, replace, runCalls, STALL, write } from "../support/changes.ts";
import { gravlock } from "../support/in-process.ts";
import { contentsOf, folderWith, testHost } from "../support/machine.ts";
import { hostWith, startGravlock } from "../support/product.ts";

const CALLS = [write("é.txt", "new\n"), replace("é.txt", "absent", "x")];

async function withRun(calls = CALLS, options = {}) {
  const host = testHost({ config: { policy: { commands: [{ prefix: "echo", decision: "allow" }] } } });
  const { run, kill } = await runCalls(host, calls, options);
  return { host, run, kill, cli: (...args) => gravlock(host, args) };
}

describe("runs", () => {
  test("lists newest first, with filters and pages", async () => {
    const host = testHost();
    const runs = (...args) => gravlock(host, ["runs", ...args]);
    const ids = async (...args) => (await runs(...args, "--json")).json.runs.map(({ run }) => run);
    expect(await runs()).toMatchObject({
      status: 0,
      stdout: "",
      stderr: expect.stringContaining("no runs yet"),
    });
    const first = (await runCalls(host, CALLS)).run;
    const second = (await runCalls(host, [])).run;
    expect(await runs("--limit", "1")).toMatchObject({
      stdout: expect.stringMatching(new RegExp(`\n${second} .* done +completed +no_change `)),
      stderr: `For older runs, add: --after ${second}\n`,
    });
    expect(await ids("--after", second)).toEqual([first]);
    expect(await ids("--delivery", "partial", "--since", "1d", "--workspace", ".")).toEqual([first]);
    expect((await runs("--workspace", host.home)).stderr).toBe("No run matches.\n");
    expect([(await runs("--limit", "0")).status, (await runs(first, "--kind", "ask")).status]).toEqual([
      2, 2,
    ]);
  });

  test("shows the agent's word beside ours, each call, the check and the change", async () => {
    const { run, cli } = await withRun(CALLS, { verify: "echo checked" });
    const { stdout } = await cli("runs", run.slice(0, 5));
    expect(stdout).toContain("agent status: completed\ndelivery: partial\n");
    expect(stdout).toMatch(
      /1\. +write_to_file +é\.txt +allow \(default\) +executed\n +2\..* refused +stale_edit/,
    );
    expect(stdout).toMatch(
      /Check: echo checked .*passed\nchecked\n\nChange, pending:\n +new +é\.txt.*\n\+new\n/s,
    );
    expect((await cli("runs", run, "--json")).json.calls[0]).toMatchObject({
      call: CALLS[0],
      action: { action: { kind: "write" } },
      result: { status: "ok" },
      diff: expect.stringContaining("+new"),
    });
  });

  test("shows a question's reply and session", async () => {
    const { host } = await hostWith("api", () => "Forty-two.");
    const { run, session } = (await gravlock(host, ["ask", "what is it", "--json"])).json;
    expect((await gravlock(host, ["runs", run])).stdout).toMatch(
      new RegExp(`session: ${session}\n.*Prompt:\nwhat is it\n.*Reply:\n.*Forty-two`, "s"),
    );
  });

  test("a call with no result is running while its run is, and unknown afterwards", async () => {
    const { run, kill, cli } = await withRun([STALL]);
    const shown = async () => (await cli("runs", run, "--json")).json;
    expect(await shown()).toMatchObject({ status: "running", calls: [{ outcome: "running" }] });
    await kill();
    expect(await shown()).toMatchObject({ status: "interrupted", calls: [{ outcome: "unknown" }] });
    expect((await cli("ledger", "bundle", run, "out", "--json")).json.missing).toEqual([
      "the outcome of call 1",
      expect.stringContaining("incomplete"),
    ]);
  });

  test("an agent's text cannot pass as a line of ours", async () => {
    const { run, cli } = await withRun([{ name: "x\ndelivery: verified\x1b[2J", args: {} }]);
    const shown = (await cli("runs", run)).stdout + (await cli("queue")).stdout;
    expect(shown.match(/^delivery: \w+/gm)).toEqual(["delivery: incompatible"]);
    expect(shown).not.toContain("\x1b");
  });
});

describe("ledger", () => {
  test("an export verifies in either form, and one that was altered or cut does not", async () => {
    const { host, cli } = await withRun();
    const [lines, array] = [await cli("ledger", "export"), await cli("ledger", "export", "--json")];
    const entries = lines.stdout.trimEnd().split("\n");
    expect(array.json).toEqual(entries.map((line) => JSON.parse(line)));
    expect(lines.stdout).toContain("\\u00e9.txt");
    const whole = { whole: true, events: entries.length - 1, problems: [] };
    expect((await cli("ledger", "verify", "--json")).json).toEqual(whole);
    writeFileSync(join(host.cwd, "saved"), `\ufeff${lines.stdout.replaceAll("\n", "\r\n\r\n")}`, "utf16le");
    expect((await cli("ledger", "verify", "saved", "--json")).json).toEqual(whole);

    for (const [input, status, text] of [
      [array.stdout, 0, "is whole"],
      [lines.stdout.replace("refused", "executed"), 1, "was altered"],
      [entries.toSpliced(1, 1).join("\n"), 1, "Event 2 is missing"],
      [lines.stdout.slice(0, -20), 1, "malformed"],
      ["", 1, "head is missing"],
    ]) {
      const result = await gravlock(host, ["ledger", "verify", "-"], { input });
      expect(result).toMatchObject({ status, stdout: expect.stringContaining(text) });
    }
  });

  test("an export ends quietly when its reader has gone", async () => {
    const { host } = await withRun();
    const { child, done } = startGravlock(host, ["ledger", "export"]);
    child.stdout.destroy();
    expect(await done).toMatchObject({ status: 0, stderr: "" });
  });

  test("an export is read alike in any encoding, line ending and chunking", async () => {
    const saved = {
      utf8: (text) => Buffer.from(text),
      utf8bom: (text) => Buffer.from(`\ufeff${text}`),
      utf16le: (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
      utf16be: (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
    };
    const property = fc.asyncProperty(
      fc.array(fc.string({ unit: "grapheme" }), { maxLength: 5 }),
      fc.constantFrom(...Object.values(saved)),
      fc.constantFrom("\n", "\r\n", "\r", "\n \n"),
      fc.integer({ min: 1, max: 99 }),
      async (texts, save, ending, size) => {
        const entries = texts.map((run) => ({ seq: 1, at: 1_790_000_000_000, run }));
        const bytes = save(entries.map((entry) => JSON.stringify(entry)).join(ending));
        const chunks = [];
        for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
        const read = [];
        for await (const entry of readExport(chunks)) read.push(entry);
        expect(read).toEqual(entries);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 300 });
  });

  test("an endless line is refused", async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(65_536, "x");
    }
    await expect(readExport(endless()).next()).rejects.toMatchObject({ code: "too_large" });
  });

  test("pruning keeps the chain and, unless told otherwise, the change", async () => {
    const { run, cli } = await withRun();
    expect((await cli("ledger", "prune", "--json")).json).toEqual({ content: 0, changes: 0 });
    await cli("ledger", "prune", "--before", "0s");
    expect((await cli("runs", run)).stdout).toMatch(/Pruned, or kept only on .*the text of call 1/);
    expect((await cli("ledger", "bundle", run, "out")).stdout).toMatch(
      /change\.diff.*\n.*calls\.jsonl.*\nMissing/,
    );
    expect((await cli("apply", run)).status).toBe(0);
    expect((await cli("ledger", "prune", "--changes-before", "0s", "--json")).json.changes).toBe(1);
    expect((await cli("undo", run)).stderr).toContain("has been pruned");
    expect((await cli("ledger", "verify")).status).toBe(0);
  });

  test("a bundle holds the evidence in private files, and goes only into an empty folder", async () => {
    const calls = [...CALLS, { name: "execute_bash", args: { command: "echo hello" } }];
    const { run, cli } = await withRun(calls, { verify: "echo checked" });
    const folder = join(folderWith(), "evidence");
    expect((await cli("ledger", "bundle", run, folder, "--json")).json.missing).toEqual([]);
    const read = (name) => readFileSync(join(folder, name), "utf8");
    expect(read("calls.jsonl")).toBe(calls.map((call) => `${JSON.stringify(call)}\n`).join(""));
    expect(read("actions.jsonl")).toContain('"code":"stale_edit"');
    expect(read("change.diff")).toContain("+new\n");
    expect(read("command-output.txt")).toBe("$ echo hello\nhello\n[call 3, exit code 0]\n");
    expect(read("test-result.txt")).toBe("$ echo checked\nchecked\n[passed, exit code 0]\n");
    expect(JSON.parse(read("status.json"))).toMatchObject({
      run,
      agentStatus: "completed",
      delivery: "partial",
    });
    const written = contentsOf(folder);
    if (process.platform !== "win32")
      for (const name of [".", ...Object.keys(written)])
        expect(statSync(join(folder, name)).mode & 0o077).toBe(0);
    expect((await cli("ledger", "bundle", run, folder)).stderr).toContain("is not empty");
    expect(contentsOf(folder)).toEqual(written);
  });
});

test("a bundle's diff holds the change's exact bytes", async () => {
  const files = { "old.bin": Buffer.from([0, 1, 255]), "latin.txt": Buffer.from("caf\xe9\n", "latin1") };
  const host = testHost({ files });
  const { run } = await runCalls(host, Object.keys(files).map(remove));
  const [folder, empty] = [folderWith(), folderWith()];
  await gravlock(host, ["ledger", "bundle", run, folder]);
  execFileSync("git", ["apply", "--reverse", join(folder, "change.diff")], { cwd: empty });
  for (const [name, bytes] of Object.entries(files)) expect(readFileSync(join(empty, name))).toEqual(bytes);
});

test("a time is an age or a real date", () => {
  const now = new Date(2026, 8, 10, 12);
  expect(pastTime("90m", now)).toBe(new Date(2026, 8, 10, 10, 30).getTime());
  expect(pastTime("2026-09-01", now)).toBe(new Date(2026, 8, 1).getTime());
  for (const typed of ["", "7", "-1d", "1w", "2026-02-30", "yesterday"])
    expect(() => pastTime(typed, now)).toThrow("Give an age");
});
