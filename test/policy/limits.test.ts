import { describe, expect, test } from "vitest";
import { testHost } from "../support/machine.ts";
import { gravlock } from "../support/product.ts";

const env = { NODE_OPTIONS: "--max-old-space-size=128" };
const check = (text, ...subject) =>
  gravlock(testHost({ files: { ".gravlock.json": text } }), ["policy", "check", ...subject], { env });

function withGlobs(rules) {
  const rule = (at) => ({ match: Array.from({ length: 250 }, (_, n) => `${at}-${n}*`), decision: "deny" });
  return JSON.stringify({ policy: { paths: Array.from({ length: rules }, (_, at) => rule(at)) } });
}

describe("with 128 MiB of heap", () => {
  test("a policy works up to its limit of globs, and is refused past it", async () => {
    expect((await check(withGlobs(8), "write", "7-249")).stdout).toContain("paths[7]");
    expect((await check(withGlobs(300), "write", "a")).stderr).toContain("at most 2,000 globs");
  });

  test("hundreds of faults after a million lines are reported", async () => {
    const text = "\n".repeat(1e6) + JSON.stringify({ policy: { generated: Array(500).fill(1) } });
    expect((await check(text, "write", "a")).stderr).toContain("line 1000001: policy.generated.9:");
  });
});
