import { type BackendSelection, selectBackends } from "../../backends/select.ts";
import { named } from "../../rollout/assign.ts";
import { readRollout } from "../../rollout/switch.ts";
import type { Services } from "../../runs/services.ts";

/** Where a new question would go that names no model: by the rollout if one is set, and else by the settings. */
export async function currentChoice(
  services: Services,
): Promise<BackendSelection & { models: readonly string[] }> {
  const { settings, backends, host } = services;
  // A question too goes by the settings when the ledger is down.
  const stored = () =>
    services
      .ledger()
      .then(readRollout)
      .catch(() => undefined);
  const rollout = settings.backendIsPinned ? undefined : await stored();
  if (!rollout)
    return { ...(await selectBackends(settings.backends, backends, host.now())), models: settings.models };
  const { stable, trial } = rollout;
  const { backend, id } = named(stable).runtime;
  const canary =
    trial?.phase === "canary" ? `, with ${trial.percent}% of runs going to ${trial.candidate}` : "";
  return {
    names: [backend],
    why: `the rollout's stable runtime is ${stable}${canary}`,
    models: id ? [id] : [],
  };
}
