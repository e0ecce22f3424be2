import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { testHost } from "./support/machine.ts";
import { gravlock, startGravlock } from "./support/product.ts";

const MIB = 1024 * 1024;
const env = { NODE_OPTIONS: "--max-old-space-size=128", GRAVLOCK_BACKEND: "api", GEMINI_API_KEY: "dummy" };
const ASK = ["ask", "--dry-run"];
const POLICY = ["policy", "check", "read", "a"];
const DEEP = `${'{"a":'.repeat(100_000)}1${"}".repeat(100_000)}`;

/** A machine with files that start as text and are this large, yet take no room on the disk. */
function hostWithSparse(names, bytes) {
  const host = testHost({ files: Object.fromEntries(names.map((name) => [name, "text\n".repeat(4000)])) });
  for (const name of names) truncateSync(join(host.cwd, name), bytes);
  return host;
}

function writing(chars) {
  return JSON.stringify({ name: "write_to_file", args: { TargetFile: "a", CodeContent: "a".repeat(chars) } });
}

function expectRefusal({ status, stderr }, words) {
  expect(stderr).toContain(words);
  expect([1, 2]).toContain(status);
}

describe("with 128 MiB of heap", () => {
  test.each([
    ["an attachment", "big", [...ASK, "@big"], "over the limit of 64 MiB"],
    ["a log", "big", ["replay", "big"], "more than 64 MiB"],
    ["a ledger export", "big", ["ledger", "verify", "big"], "A line is longer than"],
    ["a policy", ".gravlock.json", POLICY, "at most 1 MiB"],
    ["a config", "../home/gravlock/config.json", POLICY, "at most 1 MiB"],
    ["a suite", "big", ["rollout", "check", "big"], "at most 1 MiB"],
  ])("%s of 2 GiB is refused", async (_, name, args, words) => {
    expectRefusal(await gravlock(hostWithSparse([name], 2048 * MIB), args, { env }), words);
  });

  test("a folder over the total is refused", async () => {
    const host = hostWithSparse(["f/a", "f/b", "f/c", "f/d", "f/e"], 60 * MIB);
    expectRefusal(await gravlock(host, [...ASK, "@f"], { env }), "over the limit of 256 MiB");
  });

  test.each([`${"**/a/".repeat(14)}b`, "a".repeat(50_000)])(
    "an ignore pattern that cannot be matched is refused (%#)",
    async (pattern) => {
      const host = testHost({
        files: { ".gitignore": `# note\n${pattern}`, [`${"a/".repeat(40)}c`]: "text" },
      });
      expectRefusal(await gravlock(host, [...ASK, "@."], { env }), ".gitignore line 2 has over");
    },
  );

  test.each([
    [ASK, "stdin holds more than 16 MiB"],
    [["replay", "-"], "stdin holds more than 64 MiB"],
  ])("endless input to %j is refused", async (args, words) => {
    const { child, done } = startGravlock(testHost(), args, { env, keepStdin: true });
    const chunk = Buffer.alloc(MIB, "a");
    new Readable({
      read() {
        this.push(chunk);
      },
    }).pipe(child.stdin);
    expectRefusal(await done, words);
  });

  test.each([
    ["a log", "deep", ["replay", "deep"], "nested more than 64 levels"],
    ["a policy", ".gravlock.json", POLICY, "nested too deeply"],
  ])("%s that is nested without end is refused", async (_, name, args, words) => {
    expectRefusal(await gravlock(testHost({ files: { [name]: DEEP } }), args, { env }), words);
  });

  test.each([
    ["one huge line", () => "a".repeat(60 * MIB), "line 1 is not a JSON object"],
    ["countless lines", () => `${"#\r\n".repeat(6_000_000)}oops`, "line 6000001 is not a JSON object"],
    ["countless objects in one", () => `{"a":[${"{},".repeat(6_000_000)}{}]}`, "more than 1,000,000 objects"],
    [
      "one huge argument",
      () => writing(50 * MIB),
      "line 1 holds a string of more than 10,000,000 characters",
    ],
    ["a late stray byte", () => `${"\n".repeat(20_000_000)}\xe9`, "line 20000001 is not valid UTF-8"],
  ])("a log with %s is refused", async (_, content, words) => {
    const host = testHost();
    writeFileSync(join(host.cwd, "log"), content(), "latin1");
    expectRefusal(await gravlock(host, ["replay", "log"], { env }), words);
  });

  test("the longest string that a log may hold is replayed", async () => {
    const host = testHost({ files: { log: writing(10_000_000) } });
    const { json } = await gravlock(host, ["replay", "log", "--json"], { env });
    expect(json.calls).toMatchObject([{ outcome: "executed" }]);
  });
});
