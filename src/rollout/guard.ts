import { z } from "zod";
import type { Ledger } from "../ledger/ledger.ts";
import { rolledBack } from "./controls.ts";
import { moveRollout, readRollout, type Trial } from "./switch.ts";

const KEY = "rollout:health";
/** Only the latest runs count, so that a long good spell cannot hide a candidate that has just broken. */
const WINDOW_RUNS = 100;

const healthSchema = z.object({ trial: z.string(), wentWrong: z.array(z.boolean()) });

export interface Health {
  runs: number;
  wentWrong: number;
}

/** How the candidate's latest runs in this trial have gone. */
export async function healthOf(ledger: Ledger, trial: Trial): Promise<Health> {
  return summarize(outcomesIn(await ledger.values.get(KEY), trial));
}

/** Counts one of the candidate's runs, and rolls back if that is one too many. Gives the reason if it did. */
export async function countRun(
  ledger: Ledger,
  candidate: string,
  wentWrong: boolean,
  now: number,
): Promise<string | undefined> {
  const trial = (await readRollout(ledger))?.trial;
  if (trial?.phase !== "canary" || trial.candidate !== candidate) return undefined;
  let outcomes: boolean[] = [];
  await ledger.values.update(KEY, (stored) => {
    outcomes = [...outcomesIn(stored, trial), wentWrong].slice(-Math.max(WINDOW_RUNS, trial.minRuns));
    return { trial: idOf(trial), wentWrong: outcomes };
  });
  const health = summarize(outcomes);
  if (health.runs < trial.minRuns || health.wentWrong * 100 <= health.runs * trial.maxFailurePercent)
    return undefined;

  const why = `${health.wentWrong} of its last ${health.runs} runs were incompatible or failed, past the limit of ${trial.maxFailurePercent}%.`;
  const move = await moveRollout(ledger, "gravlock", (current) =>
    // Another process may have rolled back first, or a person may have moved on to another trial.
    current?.trial && idOf(current.trial) === idOf(trial)
      ? rolledBack(current, candidate, { by: "gravlock", now, why })
      : undefined,
  );
  return move && why;
}

function outcomesIn(stored: unknown, trial: Trial): boolean[] {
  const health = healthSchema.safeParse(stored).data;
  return health?.trial === idOf(trial) ? health.wentWrong : [];
}

function summarize(outcomes: readonly boolean[]): Health {
  return { runs: outcomes.length, wentWrong: outcomes.filter(Boolean).length };
}

function idOf({ candidate, since }: Trial): string {
  return `${since} ${candidate}`;
}
