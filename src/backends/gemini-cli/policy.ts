import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";

/** The gate's name as an MCP server. It is not "gravlock", which the user may have given to gravlock itself. */
export const GATE = "gravlock-gate";
const GATE_PREFIX = `mcp_${GATE}_`;

/**
 * The CLI's own tools would read what is withheld, and its plan tools lead to YOLO mode, so it keeps none. The gate is
 * the only MCP server that may start. A rule cannot name it: the CLI spells that name another way when it checks a call.
 */
const POLICY = `[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = "mcp_*"
decision = "allow"
priority = 999
`;

const SYSTEM_POLICIES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/GeminiCli/policies",
  win32: "C:\\ProgramData\\gemini-cli\\policies",
};

/** Puts the policy in a folder, unless it is there, and gives its path. */
export function writePolicy(folder: string): string {
  // The CLI would split the path there, find no such files, and run with no policy at all.
  if (folder.includes(",")) {
    const reason = `Gemini CLI cannot load a policy from ${folder}, because the path holds a comma.`;
    throw new GravlockError("unsupported", reason, "Set TMPDIR to a folder with no comma in its path.");
  }
  const file = join(folder, "policy.toml");
  if (existsSync(file)) return file;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, POLICY);
  return file;
}

export function isGateTool(name: string): boolean {
  return name.startsWith(GATE_PREFIX);
}

/** A tool's name as the gate knows it. */
export function plainName(name: string): string {
  return isGateTool(name) ? name.slice(GATE_PREFIX.length) : name;
}

/** The CLI ignores `--admin-policy` on a machine whose administrator has installed policies. */
export function hasSystemPolicies(platform: NodeJS.Platform): boolean {
  try {
    const names = readdirSync(SYSTEM_POLICIES[platform] ?? "/etc/gemini-cli/policies");
    return names.some((name) => name.endsWith(".toml"));
  } catch {
    return false;
  }
}

export function policyIgnored(tool: string): GravlockError {
  const reason = `Gemini CLI let the model use ${tool}, which gravlock's policy denies, so the turn was stopped.`;
  const remedy = "Update Gemini CLI, and check for system policies that allow this tool.";
  return new GravlockError("policy_denied", reason, remedy);
}
