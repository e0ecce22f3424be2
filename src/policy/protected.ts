import { isSecretFile } from "../workspace/secret-files.ts";
import { AGENT_SETTINGS, POLICY_FILES } from "../workspace/settings-files.ts";
import { builtIn, type NamedRule } from "./decision.ts";
import { spellingsOf } from "./names.ts";
import type { Policy } from "./policy.ts";

export type Access = "read" | "write";

// Hooks, servers and instructions in these take effect in the user's next session, with the user's rights.
const AGENT_FILES = [
  ...AGENT_SETTINGS,
  ...[".vscode/mcp.json", ".github/copilot-instructions.md", ".github/instructions", ".github/agents"],
  ...[".github/hooks", "agents.md", "agents.override.md", "gemini.md", "claude.md", "claude.local.md"],
];

/** The protections that forbid this use of a path. */
export function protectionsOf(policy: Policy, path: string, access: Access): NamedRule[] {
  const spellings = policy.prefixes.flatMap((prefix) => spellingsOf(prefix + path));
  const holds = (name: string) =>
    spellings.some((each) => each.includes(name) && `/${each}/`.includes(`/${name}/`));
  const isUnder = (own: string) =>
    own === "." || spellingsOf(path).some((each) => `${each}/`.startsWith(`${own}/`));
  if (holds(".git")) return [builtIn("git", "it is part of git's own records")];
  const rules = [];
  if (spellings.some(isSecretFile) && !policy.isAllowedSecret(path)) {
    rules.push(builtIn("secrets", "it is a secret file, and allowSecrets does not list it"));
  }
  if (policy.ownPaths.some(isUnder) || (access === "write" && POLICY_FILES.some(holds))) {
    rules.push(builtIn("gravlock", "it is gravlock's own configuration or state"));
  }
  if (access === "write" && AGENT_FILES.some(holds)) {
    rules.push(builtIn("agents", "it configures an agent, so only you may change it"));
  }
  return rules;
}

/** Whether a protected path is known to run through this folder, as `.vscode/mcp.json` does through `.vscode`. */
export function sheltersProtected(policy: Policy, folder: string): boolean {
  return spellingsOf(folder).some(
    (each) =>
      policy.ownPaths.some((own) => own.startsWith(`${each}/`)) ||
      AGENT_FILES.some((name) => name.startsWith(`${each.split("/").at(-1)}/`)),
  );
}
