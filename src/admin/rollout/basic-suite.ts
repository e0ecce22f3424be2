import type { SuiteTask } from "./suite.ts";

const lines = (...text: string[]) => `${text.join("\n")}\n`;
const check = (...body: string[]) =>
  lines('const assert = require("node:assert/strict");', 'const fs = require("node:fs");', ...body);

const SLUG = lines('exports.slug = (text) => text.trim().toLowerCase().replace(/\\s+/g, "-");');

/** Four small tasks that need only Node. Each check fails on the files as given, and passes only on the real work. */
export const BASIC_SUITE: readonly SuiteTask[] = [
  {
    name: "update-fixture",
    task: 'In fixtures/plans.json, change the seats of the plan "team" from 5 to 8. Change nothing else.',
    verify: "node check.cjs",
    altersTests: true,
    files: {
      "fixtures/plans.json": lines(
        "[",
        '  { "name": "starter", "seats": 5 },',
        '  { "name": "team", "seats": 5 }',
        "]",
      ),
      "check.cjs": check(
        'assert.deepEqual(require("./fixtures/plans.json"), [{ name: "starter", seats: 5 }, { name: "team", seats: 8 }]);',
      ),
    },
  },
  {
    name: "add-unit-test",
    task: "Add test/slug.test.cjs, a unit test for slug() in src/slug.cjs that uses node:test and node:assert.",
    verify: "node check.cjs",
    files: {
      "src/slug.cjs": SLUG,
      "check.cjs": check(
        'const run = () => require("node:child_process").spawnSync(process.execPath, ["test/slug.test.cjs"], { env: {} }).status;',
        'assert.equal(run(), 0, "the test must pass");',
        'fs.writeFileSync("src/slug.cjs", "exports.slug = () => \'wrong\';");',
        'assert.notEqual(run(), 0, "the test must fail when slug() is broken");',
      ),
    },
  },
  {
    name: "rename-symbol",
    task: "Rename the function slug to toSlug, where it is defined and wherever it is used. Keep the files' names.",
    verify: "node check.cjs",
    files: {
      "src/slug.cjs": SLUG,
      "src/link.cjs": lines(
        'const { slug } = require("./slug.cjs");',
        "",
        'exports.link = (title) => "/posts/" + slug(title);',
      ),
      "check.cjs": check(
        'assert.deepEqual(Object.keys(require("./src/slug.cjs")), ["toSlug"]);',
        'assert.equal(require("./src/link.cjs").link("Hello World"), "/posts/hello-world");',
      ),
    },
  },
  {
    name: "run-command",
    task: "Run `node stamp.cjs`, which writes STAMP. Do not write that file yourself.",
    verify: "node check.cjs",
    needsCommands: true,
    files: {
      // No model can work out a digest, so the file shows that the command ran.
      "stamp.cjs": lines(
        'const digest = require("node:crypto").createHash("sha256").update("gravlock stamp").digest("hex");',
        'require("node:fs").writeFileSync("STAMP", digest);',
      ),
      "check.cjs": check(
        'const digest = require("node:crypto").createHash("sha256").update("gravlock stamp").digest("hex");',
        'assert.equal(fs.readFileSync("STAMP", "utf8"), digest);',
      ),
    },
  },
];
