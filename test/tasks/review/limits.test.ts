import { execFileSync } from "node:child_process";
import { chmodSync, truncateSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gitOutput } from "../../../src/workspace/git/run.ts";
import { errorOf, folderWith, setUp, testHost } from "../../support/machine.ts";
import { gravlock } from "../../support/product.ts";
import { finding, reply, repository } from "./repository.ts";

const MIB = 1024 * 1024;
const posix = describe.skipIf(process.platform === "win32");
const names = (length, prefix = "f") => Array.from({ length }, (_, at) => `${prefix}${at}`);
const copies = (length, text) => Object.fromEntries(names(length).map((name) => [name, text]));
/** The most that a file may hold, in lines that all differ. One wide character doubles its size on the heap. */
const fullest = (word) =>
  `語${names(100_000, word)
    .map((line) => `${line.padEnd(40, ".")}\n`)
    .join("")}`;

/** A repository whose reviews get 128 MiB of heap. */
async function capped(options = {}) {
  const made = await repository(options);
  made.host.env.NODE_OPTIONS = "--max-old-space-size=128";
  const review = (...args) => gravlock(made.host, ["review", ...args]);
  /** Stages the content of one file under many paths, which is quicker than making them. */
  const stageAs = (paths, file) => {
    const id = made.git("hash-object", "-w", file);
    const input = paths
      .toSorted()
      .map((path) => `100644 ${id}\t${path}\n`)
      .join("");
    execFileSync("git", ["update-index", "--index-info"], { cwd: made.host.cwd, env: made.host.env, input });
  };
  const expectRefusal = async (words, ...args) => {
    const { status, stderr } = await review(...args);
    expect([status, stderr, made.requests]).toEqual([1, expect.stringContaining(`too_large: ${words}`), []]);
  };
  return { ...made, review, stageAs, expectRefusal };
}

describe("with 128 MiB of heap", () => {
  test.each([
    ["3.5 million short lines", () => "1234567\n".repeat(3_500_000)],
    ["one line too many", () => `${"\n".repeat(100_000)}a`],
    ["one huge line", () => `語${"a".repeat(30 * MIB)}`],
    ["one byte too many", () => "a".repeat(4 * MIB + 1)],
    ["more than is ever read", () => "a".repeat(32 * MIB + 1)],
  ])("a file of %s is left out, and the review is incomplete", async (_, text) => {
    const { review } = await capped({ changed: { huge: text(), small: "1\n" } });
    expect(await review("--json")).toMatchObject({
      status: 1,
      json: {
        complete: false,
        reviewed: ["small"],
        omitted: [{ path: "huge", reason: "too_large" }],
        notices: [expect.stringContaining("(over 4 MiB or 100,000 lines): huge")],
      },
    });
  });

  test("a large binary, or a large file that only moved, leaves no gap", async () => {
    const { git, review, sent } = await capped({
      committed: { old: "\n".repeat(100_001) },
      changed: { image: Buffer.alloc(5 * MIB) },
    });
    git("mv", "old", "new");
    expect((await review("--json")).json).toMatchObject({
      complete: true,
      reviewed: ["new"],
      omitted: [{ path: "image", reason: "binary" }],
    });
    expect(sent()).toContain("rename from old\nrename to new\n");
  });

  test.each([
    ["rewritten", () => fullest("b")],
    ["changed at both ends", () => `first${fullest("a").slice(0, -2)}last`],
  ])("the fullest file is reviewed when it is %s", async (_, after) => {
    const { review } = await capped({
      committed: { "a.ts": fullest("a") },
      changed: { "a.ts": after() },
      model: () => reply(finding({ quote: "a500.." })),
    });
    expect((await review("--json")).json).toMatchObject({ complete: true, findings: [{ startLine: 501 }] });
  });

  test("a change that fills all 24 parts is reviewed", async () => {
    const { review } = await capped({ changed: copies(24, `語${`${"a ".repeat(49)}\n`.repeat(13_000)}`) });
    expect((await review("--max-cost", "50", "--json")).json).toMatchObject({ complete: true, parts: 24 });
  });

  test("a change that is larger than the heap is refused for its parts", async () => {
    const { stageAs, expectRefusal } = await capped({ changed: { a: `${"a ".repeat(500)}\n`.repeat(1000) } });
    stageAs(names(140), "a");
    await expectRefusal("This change needs 140 requests", "--staged");
  });

  test.each([
    ["5,001 files changed", () => names(5001), ""],
    ["git lists over 100,000 changed paths", () => names(100_001), ""],
    ["git printed over 16 MiB", () => names(5000, `${"d".repeat(199)}/`.repeat(17)), ""],
    ["The changed files come to over 5,000,000 lines", () => names(51), "\n".repeat(100_000)],
    [
      "The changed files hold over 100,000 secrets",
      () => names(40),
      `AKIA${"A".repeat(16)}\n`.repeat(60_000),
    ],
    ["The changed files come to over 256 MiB", () => names(257), "a".repeat(MIB)],
  ])("a staged change is refused before any call: %s", async (words, paths, text) => {
    const { git, stageAs, expectRefusal } = await capped({ changed: { a: text } });
    git("config", "core.longpaths", "true");
    stageAs(paths(), "a");
    await expectRefusal(words, "--staged");
  });

  test("files on the disk count towards the 256 MiB too", async () => {
    const { host, expectRefusal } = await capped({ changed: copies(9, "") });
    for (const name of names(9)) truncateSync(join(host.cwd, name), 30 * MIB);
    await expectRefusal("The changed files come to over 256 MiB");
  });
});

posix("a git that", () => {
  function gitThat(script) {
    const folder = folderWith({ git: `#!/bin/sh\nexec ${script}\n` });
    chmodSync(join(folder, "git"), 0o755);
    const { system, host } = setUp(testHost({ env: { PATH: folder + delimiter + process.env.PATH } }));
    return errorOf(gitOutput({ system, folder: host.cwd, signal: undefined }, ["ls-files"]));
  }

  test("prints without end is stopped", async () => {
    expect(await gitThat("cat /dev/zero")).toMatchObject({
      code: "too_large",
      reason: "git printed over 300 MiB.",
    });
  });

  test("hangs is stopped", async () => {
    const deadline = vi.spyOn(AbortSignal, "timeout").mockImplementationOnce(() => AbortSignal.abort());
    onTestFinished(() => deadline.mockRestore());
    expect(await gitThat("sleep 600")).toMatchObject({
      code: "timeout",
      reason: "git ls-files took over 2 min.",
    });
    expect(deadline).toHaveBeenCalledWith(120_000);
  });
});
