import { loadPolicy } from "../gate/load-policy.ts";
import { explainPath } from "../policy/paths.ts";
import type { Policy } from "../policy/policy.ts";
import type { Site } from "../workspace/projects.ts";
import type { Services } from "./services.ts";

/**
 * Whether policy lets a file be sent to a model. The built-in protections are left to the secret rules, which
 * the user can lift for what they attach.
 */
export function readRules(services: Services, site: Site): (path: string) => boolean {
  let policy: Policy | undefined;
  return (path) => {
    policy ??= loadPolicy(services, site);
    // Most policies have no rule on reading, and judging costs a large folder a tenth of a second.
    const written = [...policy.written.paths, ...policy.inner(path).written];
    if (written.every(({ on }) => on === "write")) return true;
    return explainPath(policy, path, "read").every(
      ({ verdict, code }) => verdict === "allow" || code === "protected_path",
    );
  };
}
