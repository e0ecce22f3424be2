import { expect, test } from "vitest";
import { setRollout } from "../../src/rollout/controls.ts";
import { healthOf } from "../../src/rollout/guard.ts";
import { readRollout } from "../../src/rollout/switch.ts";
import { servicesOf } from "../support/gate.ts";
import { gravlock } from "../support/in-process.ts";
import { finding, ONE_EDIT, reply, repository } from "../tasks/review/repository.ts";

const CANARY = {
  stable: "api:gemini-4-hydrogen",
  candidate: "api:gemini-4-neon",
  phase: "canary",
  percent: 100,
};
const garbled = () => reply(finding(), { severity: "?" });
const oneFails = ({ model }) => (model.includes("pro") ? { fail: "unknown-model" } : "Yes.");
const WITH_GAP = { ...ONE_EDIT.changed, "b.ts": "\0" };

test.each([
  ["a whole review", "review", {}, 0, { runs: 1, wentWrong: 0 }],
  ["a review that lost a finding", "review", { model: garbled }, 1, { runs: 1, wentWrong: 1 }],
  ["a review of a file that cannot be sent", "review", { changed: WITH_GAP }, 1, { runs: 1, wentWrong: 0 }],
  [
    "an answer that stops early",
    "ask why",
    { faults: { finalStatus: "incomplete" } },
    1,
    { runs: 1, wentWrong: 1 },
  ],
  ["one answer of two", "ask why --models pro,flash", { model: oneFails }, 1, { runs: 0, wentWrong: 0 }],
])(
  "metrics and the canary's guard judge %s as its exit status does",
  async (_, line, setup, status, health) => {
    const { host } = await repository({ ...ONE_EDIT, ...setup });
    const ledger = await servicesOf(host).ledger();
    await setRollout(ledger, CANARY, { by: "test", now: 0 });
    const { json, ...ending } = await gravlock(host, [...line.split(" "), "--json"]);
    expect([ending.status, json.error]).toEqual([status, undefined]);
    expect((await ledger.figures()).filter(({ runs }) => runs > 0)).toMatchObject([
      { judged: 1, delivered: 1 - status, byDelivery: status ? { partial: 1 } : {} },
    ]);
    expect(await healthOf(ledger, (await readRollout(ledger)).trial)).toEqual(health);
  },
);
