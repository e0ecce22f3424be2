import { expect, test } from "vitest";
import { GravlockError } from "../../src/core/errors.ts";
import { Judge } from "../../src/runs/judge.ts";
import { testGate } from "../support/gate.ts";

const CHECK = { command: "test -f new.txt", chosenBy: "command line" } as const;

test("a stored change can be checked again, with no gate, and stays as it was stored", async () => {
  const { write, finish, run, scope, ledger } = await testGate();
  await write("new.txt", "");
  await finish();
  const stored = await ledger.changes.get(run.id);
  const judgement = await new Judge(run, scope, CHECK).assess({ files: stored.files });
  expect([stored.delivery, judgement.delivery]).toEqual(["unverified", "verified"]);
  expect(await ledger.changes.get(run.id)).toEqual(stored);
});

test("a change that cannot be taken is an error, in the verdict and in the run's record", async () => {
  const { run, scope, ledger } = await testGate({ mode: "draft" });
  const judge = new Judge(run, scope, CHECK);
  const error = new GravlockError("too_large", "It is too large.", "Do less.");
  const report = await judge.conclude(await judge.assess({ files: [], error }));
  await run.end();
  expect(report).toMatchObject({ delivery: "error", change: null, verify: null });
  expect(await ledger.runs.get(run.id)).toMatchObject({ status: "error", code: "too_large" });
});
