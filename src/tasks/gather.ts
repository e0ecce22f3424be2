import { type Context, type ContextRequest, gatherContext } from "../context/gather.ts";
import { readRules } from "./read-rules.ts";
import type { Services } from "./services.ts";

interface Scene {
  services: Services;
  workspace: string | undefined;
  roots?: readonly string[];
  signal: AbortSignal;
}

/** Reads what a request refers to, under the user's secret rules and policy. A `Run` will do as the scene. */
export async function gather(
  request: Omit<ContextRequest, "workspace" | "system" | "secrets" | "mayRead" | "signal">,
  { services, workspace, roots, signal }: Scene,
): Promise<Context> {
  const { system } = services;
  const mayRead = workspace === undefined ? undefined : readRules(services, { workspace, roots });
  const secrets = await services.secrets({ workspace, roots });
  return gatherContext({ ...request, workspace, signal, system, mayRead, secrets });
}
