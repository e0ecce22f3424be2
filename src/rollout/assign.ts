import type { DialectName } from "../core/actions.ts";
import { sha256 } from "../core/digest.ts";
import { parseRuntime, type Runtime } from "../core/runtime.ts";
import { dialectOf } from "../dialects/index.ts";
import type { Rollout } from "./switch.ts";

export type Cohort = "stable" | "candidate";

/** A runtime under its name in the rollout. */
interface NamedRuntime {
  name: string;
  runtime: Runtime;
  dialect: DialectName;
}

/** A request's place in a rollout: who serves it, and who else reads its calls. */
export interface Placement extends NamedRuntime {
  cohort: Cohort;
  reading: {
    /** Reads every call too, for the record alone. */
    shadow?: NamedRuntime;
    /** Reads the calls that the serving dialect, of the runtime `for`, cannot. */
    standby?: NamedRuntime & { for: string };
    onUnreadable(): void;
  };
}

/** Draws a cohort. The same key always draws the same number, and so the same cohort at a given share. */
export function drawCohort({ trial }: Rollout, key: string): Cohort {
  if (trial?.phase !== "canary") return "stable";
  const draw = Number.parseInt(sha256(`${trial.candidate}\n${key}`).slice(0, 8), 16) / 2 ** 32;
  return draw * 100 < trial.percent ? "candidate" : "stable";
}

/** A cohort's runtime as the switch stands. With no canary there is only the stable one. */
export function assign({ stable, trial }: Rollout, cohort: Cohort, onUnreadable: () => void): Placement {
  if (trial?.phase === "canary" && cohort === "candidate") {
    const standby = trial.onUnreadable === "stable" ? { ...named(stable), for: trial.candidate } : undefined;
    return { ...named(trial.candidate), cohort, reading: { standby, onUnreadable } };
  }
  const shadow = trial?.phase === "shadow" ? named(trial.candidate) : undefined;
  return { ...named(stable), cohort: "stable", reading: { shadow, onUnreadable } };
}

export function named(name: string): NamedRuntime {
  const runtime = parseRuntime(name, "The rollout");
  return { name, runtime, dialect: dialectOf(runtime) };
}
