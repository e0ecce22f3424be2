import { sha256 } from "../core/digest.ts";
import type { GravlockError } from "../core/errors.ts";
import { type Runtime, runtimeName } from "../core/runtime.ts";
import type { Run } from "../runs/run.ts";

/** How long a runtime is left alone when the provider gave no reset time. */
const DEFAULT_REST_MS = 60_000;

/** Remembers, for every process, that a runtime is out of quota or capacity. */
export async function startCooldown(run: Run, runtime: Runtime, error: GravlockError): Promise<void> {
  const now = run.services.host.now().getTime();
  const until = error.resetsAt?.getTime() ?? now + DEFAULT_REST_MS;
  await run.ledger?.values.update(keyOf(run, runtime), () => until, { keepMs: until - now }).catch(() => {});
}

/** When the runtime is worth trying again, if that is still to come. */
export async function cooldownEnd(run: Run, runtime: Runtime): Promise<Date | undefined> {
  const until = await run.ledger?.values.get(keyOf(run, runtime)).catch(() => undefined);
  return typeof until === "number" && until > run.services.host.now().getTime() ? new Date(until) : undefined;
}

// Quota belongs to an account, and a ledger may be shared by several.
function keyOf({ services }: Run, runtime: Runtime): string {
  const account = sha256(`${services.system.self.machine}\n${services.settings.api.key}`).slice(0, 12);
  return `cooldown:${account}:${runtimeName(runtime)}`;
}
