import { type Context, type ContextRequest, gatherContext } from "../context/gather.ts";
import { loadPolicy } from "../gate/load-policy.ts";
import { explainPath } from "../policy/paths.ts";
import type { Policy } from "../policy/policy.ts";
import type { Site } from "../workspace/projects.ts";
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

/** The built-in protections are left to the secret rules, which the user can lift for what they attach. */
function readRules(services: Services, site: Site): (path: string) => boolean {
  let policy: Policy | undefined;
  return (path) => {
    policy ??= loadPolicy(services, site);
    // Most policies have no rule on reading, and judging costs a large folder a tenth of a second.
    if ([...policy.written.paths, ...policy.inner(path)].every(({ on }) => on === "write")) return true;
    return explainPath(policy, path, "read").every(
      ({ verdict, code }) => verdict === "allow" || code === "protected_path",
    );
  };
}
