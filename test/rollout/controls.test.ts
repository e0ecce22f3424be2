import { expect, test } from "vitest";
import { promote, rollBack, setRollout } from "../../src/rollout/controls.ts";
import { countRun } from "../../src/rollout/guard.ts";
import { readRollout } from "../../src/rollout/switch.ts";
import { onEveryStore } from "../ledger/ledgers.ts";
import { errorOf } from "../support/machine.ts";

const HAND = { by: "tester", now: 0 };

onEveryStore((open) => {
  async function promoted() {
    const { ledger } = await open();
    await setRollout(ledger, { stable: "api:a", candidate: "api:b" }, HAND);
    await promote(ledger, HAND);
    return ledger;
  }

  test("a rollback that races the automatic one does not take back the last promotion", async () => {
    const ledger = await promoted();
    await setRollout(ledger, { candidate: "api:c", phase: "canary", minRuns: 1 }, HAND);
    const held = await ledger.lock("rollout");
    const racing = Promise.allSettled(
      [1, 2].flatMap(() => [countRun(ledger, "api:c", true, 0), rollBack(ledger, HAND, "api:c")]),
    );
    await held.release();
    await racing;
    expect(await readRollout(ledger)).toMatchObject({ stable: "api:b", trial: null });
    expect(await ledger.figures()).toMatchObject([{ runtime: "api:c", rollbacks: 1 }]);
  });

  test("a promotion from before the last trial is taken back only by name", async () => {
    const ledger = await promoted();
    await setRollout(ledger, { candidate: "api:c", phase: "canary", minRuns: 1 }, HAND);
    await countRun(ledger, "api:c", true, 0);
    expect(await errorOf(rollBack(ledger, HAND))).toMatchObject({
      code: "not_applicable",
      remedy: "To go further back, to api:a, run `gravlock rollout rollback api:b`.",
    });
    expect(await rollBack(ledger, HAND, "api:b")).toBe("api:a");
  });

  test("a move that cannot be recorded is not made", async () => {
    const ledger = await promoted();
    const events = { ...ledger.events, append: () => Promise.reject(new Error("down")) };
    await expect(rollBack({ ...ledger, events }, HAND)).rejects.toThrow("down");
    expect(await readRollout(ledger)).toMatchObject({ stable: "api:b" });
  });

  test("naming another stable runtime leaves no promotion to take back", async () => {
    const ledger = await promoted();
    await setRollout(ledger, { stable: "api:x", candidate: "api:y" }, HAND);
    expect(await rollBack(ledger, HAND)).toBe("api:x");
    expect((await errorOf(rollBack(ledger, HAND))).code).toBe("not_applicable");
  });
});
