import type { DialectName } from "../core/actions.ts";
import { sha256 } from "../core/digest.ts";
import { parseRuntime, type Runtime } from "../core/runtime.ts";
import { dialectOf } from "../dialects/index.ts";
import type { Rollout } from "./switch.ts";

export type Cohort = "stable" | "candidate";

/** A runtime under its name in the rollout. */
export interface Named {
  name: string;
  runtime: Runtime;
  dialect: DialectName;
}

/** Who serves one run, and who else reads its calls. */
export interface Assignment extends Named {
  cohort: Cohort;
  /** Reads every call too, for the record alone. */
  shadow?: Named;
  /** Reads the calls that the serving dialect cannot. */
  standby?: Named;
}

/** Draws a cohort. The same key always draws the same number, and so the same cohort at a given share. */
export function drawCohort({ trial }: Rollout, key: string): Cohort {
  if (trial?.phase !== "canary") return "stable";
  const draw = Number.parseInt(sha256(`${trial.candidate}\n${key}`).slice(0, 8), 16) / 2 ** 32;
  return draw * 100 < trial.percent ? "candidate" : "stable";
}

/** A cohort's runtime as the switch stands. With no canary there is only the stable one. */
export function assign({ stable, trial }: Rollout, cohort: Cohort): Assignment {
  if (trial?.phase === "canary" && cohort === "candidate") {
    return {
      ...named(trial.candidate),
      cohort,
      standby: trial.onUnreadable === "stable" ? named(stable) : undefined,
    };
  }
  return {
    ...named(stable),
    cohort: "stable",
    shadow: trial?.phase === "shadow" ? named(trial.candidate) : undefined,
  };
}

export function named(name: string): Named {
  const runtime = parseRuntime(name, "The rollout");
  return { name, runtime, dialect: dialectOf(runtime) };
}
