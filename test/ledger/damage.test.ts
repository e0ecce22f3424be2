import { readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { verifyChain } from "../../src/ledger/verify.ts";
import { call, change, machine } from "./ledgers.ts";

test("whatever byte of the file is damaged, a call either works or says that the ledger is unavailable", async () => {
  const source = machine();
  const sound = await source.open();
  await sound.runs.start({ id: "r", kind: "replay", workspace: "/project" }, { prompt: "Go" });
  await sound.events.append("r", call("result", 1, { outcome: "refused", code: "stale_edit" }));
  await sound.changes.save(change("r"));
  await sound.close();
  const bytes = readFileSync(source.file);
  const used = [...bytes.keys()].filter((place) => bytes[place] !== 0);

  const use = async (ledger) => {
    await ledger.runs.list();
    await ledger.changes.get("r");
    await ledger.figures({});
    await ledger.events.append("r", call("intent", 2));
    await verifyChain(ledger.events.export());
    return "worked";
  };
  const outcomes = new Set();
  for (const index of fc.sample(fc.noBias(fc.nat(used.length - 1)), {
    seed: 5,
    numRuns: 60,
  })) {
    const { open, file } = machine();
    writeFileSync(file, bytes.with(used[index], bytes[used[index]] ^ 0x80));
    outcomes.add(
      await open()
        .then(use)
        .catch((error) => error.code ?? error.stack),
    );
  }
  expect(outcomes).toEqual(new Set(["worked", "ledger_unavailable"]));
});
