import { join } from "node:path";
import { expect, test } from "vitest";
import { openLedger } from "../../src/ledger/open.ts";
import { findRun } from "../../src/runs/stored.ts";
import { change } from "../ledger/ledgers.ts";
import { ruleOn, runCalls, write } from "../support/changes.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { contentsOf, errorOf, folderWith, setUp, testHost } from "../support/machine.ts";

test("last is this workspace's newest change, and a name never reaches past the roots", async () => {
  const [workspace, other] = [join(folderWith(), "here"), folderWith()];
  const ledger = await openLedger(setUp());
  const record = async (id, { hasChange = true, ...facts } = {}) => {
    const run = { id, kind: "delegate", workspace, ...facts };
    await ledger.runs.start(run);
    if (hasChange) await ledger.changes.save(change(id, { workspace: run.workspace }));
  };
  await record("a1");
  await record("b1");
  await record("c1", { parent: "b1" });
  await record("d1", { kind: "verify", hasChange: false });
  await record("e1", { workspace: join(workspace, "inner") });
  await record("b2", { workspace: other });
  const roots = [workspace];
  const idOf = async (name, reach) => (await findRun(ledger, name, reach)).id;
  const refusal = async (name, reach) => (await errorOf(findRun(ledger, name, reach))).reason;

  expect(await idOf("last", { workspace })).toBe("b1");
  expect(await idOf("last", { workspace: other })).toBe("b2");
  expect(await idOf("c", { roots })).toBe("c1");
  expect(await idOf("b", { roots })).toBe("b1");
  expect(await refusal("b", {})).toMatch(/More than one .* b2, b1/);
  expect(await refusal("b2", { roots })).toBe("There is no run b2 within the roots.");
  for (const reach of [{ workspace: other, roots }, { workspace, roots: [] }, {}])
    expect(await refusal("last", reach)).toContain("there is none");
  await ledger.close();
});

test("last works wherever a run is named", async () => {
  const host = testHost({ files: { ".gravlock.json": ruleOn("held", "review") } });
  const cli = async (...args) => (await gravlock(host, [...args, "--json"])).json;
  const { run: older } = await runCalls(host, [write("a", "a")]);
  expect((await (await connect(host)).call("apply", { id: "last" })).text).toContain(older);
  expect(await cli("undo", "last")).toMatchObject({ run: older, state: "undone" });
  const { run } = await runCalls(host, [write("held", "b")]);
  expect(await cli("runs", "last")).toMatchObject({ run });
  expect(await cli("runs", "--after", "last")).toMatchObject({ runs: [{ run: older }] });
  expect(await cli("ledger", "bundle", "last", folderWith())).toMatchObject({ run });
  expect(await cli("queue", "approve", "last", "--yes")).toMatchObject({ run });
  expect(contentsOf(host.cwd).held).toBe("b");
});
