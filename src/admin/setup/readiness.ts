import type { Installation } from "../../backends/backend.ts";
import { IF_KEY_IS_FREE } from "../../backends/free-tier.ts";
import { Backends } from "../../backends/registry.ts";
import { checkTerms, selectBackends } from "../../backends/select.ts";
import { toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { BACKEND_NAMES, type BackendName } from "../../core/runtime.ts";
import type { Settings } from "../../core/settings.ts";
import { System } from "../../system/system.ts";

/** The backend that a server with these settings would use, and what its user must know first. */
export function readinessOf(
  host: Host,
  settings: Settings,
): Promise<{ backend?: BackendName; notices: string[] }> {
  return withBackends(host, settings, async (backends) => {
    const notices: string[] = [];
    let ready: BackendName | undefined;
    try {
      for (const name of (await selectBackends(settings.backends, backends, host.now())).names) {
        const backend = await backends.get(name);
        const { problem, signIn } = await backend.inspect();
        const notice = problem
          ? `${name} is not ready. ${problem.message}`
          : await checkTerms(backend, settings.backends);
        if (notice) notices.push(notice);
        if (signIn === "api-key") notices.push(IF_KEY_IS_FREE);
        if (!problem) ready ??= name;
      }
    } catch (error) {
      notices.push(toGravlockError(error).message);
    }
    return { backend: ready, notices: [...new Set(notices)] };
  });
}

/** What there is to choose from. */
export function installationsOf(
  host: Host,
  settings: Settings,
): Promise<(Installation & { name: BackendName })[]> {
  return withBackends(host, settings, (backends) =>
    Promise.all(
      BACKEND_NAMES.map(async (name) => ({ name, ...(await (await backends.get(name)).inspect()) })),
    ),
  );
}

async function withBackends<T>(
  host: Host,
  settings: Settings,
  work: (backends: Backends) => Promise<T>,
): Promise<T> {
  const system = new System(host);
  const backends = new Backends({ system, settings, keepWarm: false });
  try {
    return await work(backends);
  } finally {
    await backends.close();
    await system.close();
  }
}
