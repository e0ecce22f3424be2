import { rmSync } from "node:fs";
import { join } from "node:path";
import { Judge } from "../../src/runs/judge.ts";
import { testGate } from "../support/gate.ts";
import { testHost, writeFiles } from "../support/machine.ts";

/** The report on `edits` to a project of `files`. An edit is a new text, null, or [old, new] to replace. */
export async function judged(files, edits, command, { env = {}, ahead = false, ...options } = {}) {
  const { run, scope, gate } = await testGate({ host: testHost({ files, env }) });
  const judge = new Judge(run, scope, { command, chosenBy: "command line", ...options });
  if (ahead) await judge.checkAhead();
  for (const [path, edit] of Object.entries(edits)) {
    if (edit === null) rmSync(join(gate.folder, path));
    else writeFiles(gate.folder, { [path]: Array.isArray(edit) ? replaced(files[path], ...edit) : edit });
  }
  return judge.conclude(await judge.assess(await gate.work(), { agentStatus: "completed" }));
}

function replaced(text, old, now) {
  if (!text.includes(old)) throw new Error(`No ${old} to replace`);
  return text.replace(old, () => now);
}

const HEAD = 'import assert from "node:assert/strict";\nimport { test } from "node:test";\n';

/** A node:test file that imports from `src/sum.js`. Each test is a name and what it asserts. */
export function nodeTests(tests, imports = "add, sub", from = "sum") {
  const lines = Object.entries(tests).map(([name, claim]) => `test("${name}", () => assert.ok(${claim}));\n`);
  return `${HEAD}import { ${imports} } from "../src/${from}.js";\n${lines.join("")}`;
}
