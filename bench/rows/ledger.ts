import assert from "node:assert/strict";
import { type Cost, runNode } from "../command.ts";
import { GRAVLOCK } from "../contenders.ts";
import { growth } from "../growth.ts";
import { Machine } from "../machine.ts";
import { type Finding, ms } from "../row.ts";
import { interleave, medianOf } from "../sample.ts";
import { EVENTS_PER_RUN, seedLedger } from "../seed-ledger.ts";

const EVENTS = 1_000_000;
const MAX_ANSWER_MS = 1000;

export async function ledger(): Promise<Finding[]> {
  using large = new Machine();
  using small = new Machine();
  await seedLedger(large, EVENTS);
  await seedLedger(small, EVENTS / 10);
  const [lists, reports] = await interleave(
    5,
    () => listRuns(large),
    () => reportMetrics(large),
  );
  const checks = await interleave(
    1,
    () => verify(large, EVENTS),
    () => verify(small, EVENTS / 10),
  );
  return [
    answered("`runs` on a million events", lists),
    answered("`metrics` on a million events", reports),
    ...growth("`ledger verify` on a million events", "100,000", checks),
  ];
}

async function listRuns(machine: Machine): Promise<Cost> {
  const { stdout, ...cost } = await runNode(machine, GRAVLOCK, "runs", "--json");
  assert.equal(JSON.parse(stdout).runs.length, 20);
  return cost;
}

async function reportMetrics(machine: Machine): Promise<Cost> {
  const { stdout, ...cost } = await runNode(machine, GRAVLOCK, "metrics", "--json");
  const runtimes: { delivered: number }[] = JSON.parse(stdout).runtimes;
  const delivered = runtimes.reduce((sum, runtime) => sum + runtime.delivered, 0);
  assert.equal(delivered, EVENTS / EVENTS_PER_RUN);
  return cost;
}

async function verify(machine: Machine, events: number): Promise<Cost> {
  const { stdout, ...cost } = await runNode(machine, GRAVLOCK, "ledger", "verify", "--json");
  assert.equal(JSON.parse(stdout).events, events);
  return cost;
}

function answered(measure: string, costs: Cost[]): Finding {
  const time = medianOf(costs, "ms");
  return {
    measure,
    ours: ms(time),
    theirs: "",
    ratio: "",
    target: "within 1 s",
    holds: time <= MAX_ANSWER_MS,
  };
}
