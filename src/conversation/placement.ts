import { TRAITS } from "../backends/traits.ts";
import { type Runtime, runtimeName } from "../core/runtime.ts";
import type { Settings } from "../core/settings.ts";
import type { Session } from "../ledger/ledger.ts";
import { drawCohort, named } from "../rollout/assign.ts";
import type { Rollout } from "../rollout/switch.ts";
import type { Run } from "../runs/run.ts";
import { type Enlisted, enlist, rolloutFor } from "./enlist.ts";

/** The rollout's runtime for a conversation. A model or a --backend that was asked for keeps it out. */
export async function place(
  run: Run,
  model: string | undefined,
  session: Session | undefined,
): Promise<Enlisted | undefined> {
  if (model !== undefined || run.services.settings.backendIsPinned) return undefined;
  const rollout = await rolloutFor(run);
  if (!rollout) return undefined;
  if (!session) {
    const part = await enlist(run, rollout, drawCohort(rollout, run.id));
    if (overrules(part.runtime, run.services.settings))
      run.notify(
        ...run.services.firstTime(`The rollout chose ${part.name}, in place of what the settings name.`),
      );
    return part;
  }
  return session.cohort
    ? placeAgain(run, rollout, { backend: session.backend, id: session.model })
    : undefined;
}

function overrules({ backend, id }: Runtime, { backends, models }: Settings): boolean {
  const isOtherModel = TRAITS[backend].idNames === "model" && (models[0] ?? id) !== id;
  return (backends[0] ?? backend) !== backend || isOtherModel;
}

/** A conversation keeps its runtime whatever the share is now, unless that runtime has been rolled back. */
async function placeAgain(run: Run, rollout: Rollout, own: Runtime): Promise<Enlisted | undefined> {
  const { stable, trial, lastRollback } = rollout;
  const name = runtimeName(own);
  if (name === stable) return enlist(run, rollout, "stable");
  if (trial?.phase === "canary" && name === trial.candidate) return enlist(run, rollout, "candidate");
  if (name !== lastRollback?.runtime) return undefined;
  const canMove = named(stable).runtime.backend === own.backend;
  run.notify(
    canMove
      ? `${name} was rolled back, so this conversation goes on with ${stable}.`
      : `${name} was rolled back, but a conversation cannot change backends. Start a new one to use ${stable}.`,
  );
  return canMove ? enlist(run, rollout, "stable") : undefined;
}
