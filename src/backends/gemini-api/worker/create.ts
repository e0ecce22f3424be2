import type { Host } from "../../../core/host.ts";
import type { Settings } from "../../../core/settings.ts";
import { readJson } from "../body.ts";
import { clientFor } from "../client.ts";
import { PATIENCE } from "../patience.ts";
import { withGrace } from "../signals.ts";
import { NEW_ENVIRONMENT, readEnvironment } from "./wire.ts";

/** Makes a self-hosted environment. Google gives its key this once. */
export async function createEnvironment(
  { host, settings }: { host: Host; settings: Settings },
  signal: AbortSignal,
): Promise<{ id: string; key: string }> {
  const client = clientFor(settings, host, PATIENCE);
  const request = { method: "POST", path: "/environments", body: NEW_ENVIRONMENT, signal } as const;
  return withGrace(PATIENCE.graceMs, signal, async (hangUp) =>
    readEnvironment(await readJson(await client.send({ ...request, hangUp }))),
  );
}
