import { readdirSync } from "node:fs";
import { GravlockError } from "../../core/errors.ts";
import type { Access } from "../backend.ts";

const READ_TOOLS = ["read_file", "list_directory", "glob", "grep_search"];
export const EDIT_TOOLS = ["write_file", "replace"];
export const SHELL_TOOL = "run_shell_command";

const SYSTEM_POLICIES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/GeminiCli/policies",
  win32: "C:\\ProgramData\\gemini-cli\\policies",
};

/** The only tools that the model gets. The plan tools are never among them: they lead to YOLO mode. */
export function toolsFor(access: Access): string[] {
  if (access.kind === "none") return [];
  if (access.kind === "run-code") return [...READ_TOOLS, ...EDIT_TOOLS, SHELL_TOOL];
  if (access.kind === "read" || access.approval === "plan") return READ_TOOLS;
  return [...READ_TOOLS, ...EDIT_TOOLS, ...(access.approval === "yolo" ? [SHELL_TOOL] : [])];
}

/** A policy file that denies all but these tools. `changes` is its decision for those that do more than read. */
export function policyText(tools: readonly string[], changes: "ask_user" | "allow"): string {
  const rule = (tool: string, decision: string, priority: number) =>
    `[[rule]]\ntoolName = "${tool}"\ndecision = "${decision}"\npriority = ${priority}\n`;
  const granted = tools.map((tool) => rule(tool, READ_TOOLS.includes(tool) ? "allow" : changes, 999));
  return [rule("*", "deny", 998), ...granted].join("\n");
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
