import type { Delivery } from "../../src/core/change.ts";
import { sha256 } from "../../src/core/digest.ts";
import type { ErrorCode } from "../../src/core/errors.ts";
import type { Ledger } from "../../src/ledger/ledger.ts";
import { setRollout } from "../../src/rollout/controls.ts";
import { moveRollout } from "../../src/rollout/switch.ts";

const STABLE = {
  runtime: "agent:antigravity-preview-05-2026",
  dialect: "antigravity-2026-05",
  cohort: "stable",
} as const;
const CANDIDATE = {
  runtime: "agent:antigravity-preview-09-2026",
  dialect: "antigravity-2026-09",
  cohort: "candidate",
} as const;
const DAY_MS = 86_400_000;
const SETBACKS: readonly Delivery[] = ["failed", "no_change", "failed", "partial"];

/** For each day: runs, how many of them were not delivered, and how many the agent itself gave up. */
const WEEK = [
  { stable: [24, 5, 1], candidate: [6, 3, 0] },
  { stable: [31, 5, 1], candidate: [9, 4, 1] },
  { stable: [28, 7, 2], candidate: [10, 3, 0] },
  { stable: [19, 4, 0], candidate: [8, 2, 0] },
  { stable: [33, 6, 1], candidate: [12, 2, 0] },
  { stable: [36, 9, 2], candidate: [13, 1, 0] },
  { stable: [27, 5, 1], candidate: [11, 1, 0] },
];

/** Makes up a week of a canary that ends at the clock's time. No agent ran. */
export async function constructRuns(ledger: Ledger, clock: { now: number }): Promise<void> {
  const start = clock.now - WEEK.length * DAY_MS;
  const pair = { stable: STABLE.runtime, candidate: CANDIDATE.runtime };
  await setRollout(ledger, { ...pair, phase: "canary", percent: 25 }, { by: "example", now: start });
  await moveRollout(
    ledger,
    "example",
    (rollout) =>
      rollout && {
        next: { ...rollout, lastCheck: { ...pair, passed: true, at: start } },
        action: "check",
        runtime: pair.candidate,
      },
  );
  for (const [day, plans] of WEEK.entries()) {
    for (const facts of [STABLE, CANDIDATE]) {
      const [runs = 0, setbacks = 0, givenUp = 0] = plans[facts.cohort];
      for (let at = 0; at < runs; at++) {
        clock.now = start + (day + 1) * DAY_MS - (at + 1) * 900_000;
        const setback = at < setbacks ? SETBACKS[(at + day) % SETBACKS.length] : undefined;
        await constructRun(
          ledger,
          clock,
          facts,
          setback ?? "verified",
          at < givenUp ? "incomplete" : "completed",
        );
      }
    }
  }
  clock.now = start + WEEK.length * DAY_MS;
}

async function constructRun(
  ledger: Ledger,
  clock: { now: number },
  facts: typeof STABLE | typeof CANDIDATE,
  delivery: Delivery,
  agentStatus: string,
): Promise<void> {
  const id = sha256(`${facts.runtime} ${clock.now}`).slice(0, 16);
  const luck = Number.parseInt(id.slice(0, 3), 16);
  await ledger.runs.start({ id, kind: "delegate", workspace: "/projects/shop", ...facts });
  const code: ErrorCode | undefined = delivery === "partial" ? "stale_edit" : undefined;
  await ledger.events.append(id, {
    type: "result",
    index: 4 + (luck % 9),
    name: "replace_file_content",
    dialect: facts.dialect,
    outcome: code ? "refused" : "executed",
    code,
    rangeMismatch: luck % 17 === 0,
  });
  clock.now += 25_000 + luck * (facts === STABLE ? 14 : 9);
  await ledger.runs.finish(id, {
    status: "done",
    agentStatus,
    delivery,
    evidenceComplete: true,
    usage: { input: 9000 + luck * 4, output: 600 + (luck % 900) },
    verify: delivery === "no_change" ? undefined : { command: "npm test", passed: delivery !== "failed" },
  });
}
