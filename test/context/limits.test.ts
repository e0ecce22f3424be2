import { linkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testHost } from "../support/machine.ts";
import { gravlock } from "../support/product.ts";

const MIB = 1024 * 1024;
const env = { NODE_OPTIONS: "--max-old-space-size=128" };
const dryRun = (files, prompt) => gravlock(testHost({ files }), ["ask", "--dry-run", prompt], { env });
const patterns = (length) => Array.from({ length }, (_, at) => `name-${at}\n`).join("");

describe("with 128 MiB of heap", () => {
  test("a line is cut from 63 MiB of tiny lines", async () => {
    const { stdout } = await dryRun({ a: `${"a\n".repeat(31.5 * MIB)}last\n` }, `@a:${31.5 * MIB + 1}`);
    expect(stdout).toContain(`>\n${31.5 * MIB + 1}| last\n</file`);
  });

  test("more files than a request takes are refused", async () => {
    const sources = Array.from({ length: 101 }, (_, at) => `${at}/source`);
    const host = testHost({ files: Object.fromEntries(sources.map((name) => [name, ""])) });
    // Links are much quicker to make than files.
    for (const source of sources.map((name) => join(host.cwd, name))) {
      for (let at = 0; at < 990; at++) linkSync(source, source + at);
    }
    const { stderr } = await gravlock(host, ["ask", "--dry-run", "@."], { env });
    expect(stderr).toContain("more than 100,000 files");
  }, 180_000);

  test("an ignore file works up to its limit of patterns, and is refused past it", async () => {
    const within = await dryRun({ ".gitignore": patterns(20_000), "name-19999": "x" }, "@.");
    expect(within.stderr).toContain("name-19999 (ignored)");
    const past = await dryRun({ ".gitignore": patterns(20_001) }, "@.");
    expect(past).toMatchObject({ status: 1, stderr: expect.stringContaining("over 20,000 patterns") });
  });
});
