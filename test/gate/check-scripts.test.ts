import { expect, test } from "vitest";
import { versionOf } from "../../src/core/change.ts";
import { scriptsOf } from "../../src/gate/verify.ts";

const version = (text) => versionOf("file", Buffer.from(text), 0o644);

test.each([
  ["./check.sh", "check.sh", true],
  ["cd app/ && sh check.sh", "app/check.sh", true],
  ["cd app && sh ../check.sh", "check.sh", true],
  ['sh "$PWD/check.sh"', "check.sh", true],
  ["scripts\\verify.cmd", "scripts/verify.cmd", true],
  ["node test/validate.js", "validate.js", false],
  ["node check.js", "src/lib/check.js", false],
  ["npm ci && npm test", "bin/ci", false],
  ["node --test cart.test.js", "cart.test.js", false],
])("under `%s`, whether %s is the check's own script is %s", (command, path, expected) => {
  const files = [{ path, before: version("a"), after: version("b") }];
  expect(scriptsOf({ command, chosenBy: "command line" }, files)).toEqual(expected ? [path] : []);
});
