// Names in lower case, which count at any depth. Policy protects them, and the sandbox shows them read-only.

export const WORKSPACE_POLICY = ".gravlock.json";
export const POLICY_FILES = [WORKSPACE_POLICY, ".gravlockignore"];

export const AGENT_SETTINGS = [
  ...["_agent", "_agents", ".agent", ".agents", ".gemini", ".geminiignore", ".claude", ".claude.json"],
  ...[".codex", ".mcp.json", ".cursor", ".cursorrules", ".cursorignore", ".windsurf", ".windsurfrules"],
  ...[".clinerules", ".roo", ".continue", ".kiro", ".opencode", "opencode.json", ".aider.conf.yml"],
];
