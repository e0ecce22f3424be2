import path from "node:path";
import { z } from "zod";
import { GravlockError } from "../core/errors.ts";
import { readJsonFile } from "../core/json-file.ts";
import type { Settings } from "../core/settings.ts";
import type { PolicyData } from "../policy/data.ts";
import { buildPolicy, type Policy } from "../policy/policy.ts";
import { policySchema, tighteningSchema } from "../policy/schema.ts";
import { isInside, realPathOf } from "../workspace/confine.ts";
import { relativePath } from "../workspace/relative-path.ts";

const WORKSPACE_FILE = ".gravlock.json";

// The other keys of config.json were checked with the settings.
const userFile = z.object({ policy: policySchema.optional() });
const workspaceFile = z.strictObject(
  { policy: tighteningSchema.optional() },
  { error: ({ code }) => (code === "unrecognized_keys" ? 'this file holds one key, "policy"' : undefined) },
);

interface PolicyRequest {
  settings: Pick<Settings, "folders" | "allowSecrets">;
  /** The user's own folder, never a stage: an agent must not write the policy that judges it. */
  workspace: string;
  /** A library caller's policy, which has the user's authority. */
  extra?: unknown;
}

/** The policy of a run. A fault in any source stops the run, since going on would drop a rule. */
export function loadPolicy({ settings, workspace, extra }: PolicyRequest): Policy {
  const { configFile, state } = settings.folders;
  const root = realPathOf(path.resolve(workspace));
  const user = readJsonFile(configFile, userFile, "invalid_policy");
  const repository = readJsonFile(path.join(root, WORKSPACE_FILE), workspaceFile, "invalid_policy");
  return buildPolicy({
    user: [
      { name: "config.json", data: user?.policy ?? {} },
      { name: "policy option", data: checked(extra ?? {}) },
    ],
    workspace: [{ name: WORKSPACE_FILE, data: repository?.policy ?? {} }],
    root,
    ownPaths: [configFile, state]
      .map((own) => realPathOf(own))
      .filter((own) => isInside(root, own))
      .map((own) => relativePath(root, own) || "."),
    allowSecrets: settings.allowSecrets,
  });
}

function checked(extra: unknown): PolicyData {
  const parsed = policySchema.safeParse(extra);
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(
    (issue) => `${["policy", ...issue.path].join(".")}: ${issue.message}.`,
  );
  throw new GravlockError("invalid_policy", faults.join("\n"), "Correct the policy option and try again.");
}
