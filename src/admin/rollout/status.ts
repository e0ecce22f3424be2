import type { DialectName } from "../../core/actions.ts";
import type { Figures, Ledger } from "../../ledger/ledger.ts";
import { named } from "../../rollout/assign.ts";
import { type Health, healthOf } from "../../rollout/guard.ts";
import { findingsOn, type TrialFinding } from "../../rollout/second-readings.ts";
import { checkOf, type Rollout, readRollout, type Trial } from "../../rollout/switch.ts";
import { isoTime } from "../../runs/stored.ts";

export interface RolloutStatus {
  /** `off` with no rollout at all, and `stable` when one runtime serves everything. */
  phase: "off" | "stable" | Trial["phase"];
  stable: string | null;
  candidate: string | null;
  /** The candidate's share of new runs now. */
  percent: number;
  trial:
    | (Pick<Trial, "onUnreadable" | "maxFailurePercent" | "minRuns"> &
        Health & { since: string; figures: Figures[]; findings: TrialFinding[] })
    | null;
  /** The last check of this very pair. */
  check: { passed: boolean; at: string } | null;
  lastRollback: { runtime: string; by: string; why: string; at: string } | null;
  dialects: { dialect: DialectName; lastSeenAt: string; calls: number; inUse: boolean }[];
}

export async function rolloutStatus(ledger: Ledger): Promise<RolloutStatus> {
  const rollout = await readRollout(ledger);
  const { stable = null, trial = null, lastRollback } = rollout ?? {};
  const candidate = trial?.candidate ?? null;
  const inUse = [stable, candidate].map((name) => name && named(name).dialect);
  const check = rollout && checkOf(rollout);
  return {
    phase: trial?.phase ?? (rollout ? "stable" : "off"),
    stable,
    candidate,
    percent: trial?.phase === "canary" ? trial.percent : 0,
    trial: rollout && trial ? await progressOf(ledger, rollout, trial) : null,
    check: check ? { passed: check.passed, at: isoTime(check.at) } : null,
    lastRollback: lastRollback ? { ...lastRollback, at: isoTime(lastRollback.at) } : null,
    dialects: (await ledger.dialectsSeen()).map((seen) => ({
      ...seen,
      lastSeenAt: isoTime(seen.lastSeenAt),
      inUse: inUse.includes(seen.dialect),
    })),
  };
}

async function progressOf(
  ledger: Ledger,
  { stable }: Rollout,
  trial: Trial,
): Promise<RolloutStatus["trial"]> {
  const { candidate, phase, since, onUnreadable, maxFailurePercent, minRuns } = trial;
  // By cohort, so that a check's runs, and those that named their own model, are no part of the trial.
  // In shadow, the candidate's readings are in the stable cohort's runs.
  const figures = [
    ...(await ledger.figures({ since, runtime: stable, cohort: "stable" })),
    ...(await ledger.figures({
      since,
      runtime: candidate,
      cohort: phase === "canary" ? "candidate" : "stable",
    })),
  ];
  return {
    since: isoTime(since),
    onUnreadable,
    maxFailurePercent,
    minRuns,
    ...(await healthOf(ledger, trial)),
    figures,
    findings: await findingsOn(ledger, stable, trial),
  };
}
