import { expect, test } from "vitest";
import { gravlock } from "../support/in-process.ts";
import { testHost } from "../support/machine.ts";

test.each([
  ["delegate fix", "--verify"],
  ["ask hi", "--session"],
  ["ask hi", "--root"],
  ["apply 0123", "--workspace"],
  ["queue approve 0123", "--workspace"],
  ["rollout check", "--out"],
])("%s refuses a blank %s, which is what an unset variable gives", async (command, flag) => {
  expect(await gravlock(testHost(), [...command.split(" "), flag, ""])).toMatchObject({
    status: 2,
    stderr: `invalid_usage: ${flag} must not be blank. Give it a value, or leave it out.\n`,
  });
});

test("a worker that cannot start says so in one line of JSON", async () => {
  const { status, stdout } = await gravlock(testHost(), ["worker", "--json", "--workspace", "nope"]);
  expect([status, stdout]).toEqual([2, expect.stringMatching(/^\{"error":.*nope is not a folder.*\n$/)]);
});

test("a glob that the shell expanded after --files is refused, not half attached", async () => {
  const host = testHost({ files: { "a.js": "", "b.js": "", "apps/a/x": "", "apps/b/x": "" } });
  const ask = (...args) => gravlock(host, ["ask", "--dry-run", "--files", ...args]);
  expect(await ask("a.js", "b.js", "explain")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("b.js would be a word of the prompt"),
  });
  expect((await ask("apps/a", "apps/b", "explain")).stderr).toContain("apps/b would be a word");
  expect(await ask("a.js", "explain", "apps")).toMatchObject({ status: 0 });
  expect(await ask("a.js", "explain the line cd ../..")).toMatchObject({ status: 0 });
  expect(await ask("*.js", "compare with b.js")).toMatchObject({ status: 0 });
});
