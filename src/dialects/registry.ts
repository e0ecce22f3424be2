import { DEFAULT_DIALECT, DIALECT_NAMES, type DialectName } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import type { BackendName, Runtime } from "../core/runtime.ts";
import { agy } from "./agy.ts";
import { antigravity202605 } from "./antigravity-2026-05.ts";
import { antigravity202609 } from "./antigravity-2026-09.ts";
import { claudeCode } from "./claude-code.ts";
import { geminiCli } from "./gemini-cli.ts";
import type { Dialect } from "./tool.ts";

export const DIALECTS: Readonly<Record<DialectName, Dialect>> = {
  "antigravity-2026-09": antigravity202609,
  "antigravity-2026-05": antigravity202605,
  agy,
  "gemini-cli": geminiCli,
  "claude-code": claudeCode,
};

const AGENT_DIALECTS = new Map<string, DialectName>([
  ["antigravity-preview-05-2026", "antigravity-2026-05"],
  ["antigravity-preview-09-2026", "antigravity-2026-09"],
]);

// For `agent`, this is the dialect of an id that is newer than the table above.
const BACKEND_DIALECTS: Readonly<Record<BackendName, DialectName>> = {
  agy: "agy",
  gemini: "gemini-cli",
  api: DEFAULT_DIALECT,
  agent: "antigravity-2026-09",
};

/** The dialect that a managed agent is known to speak. */
export function dialectOfAgent(id: string): DialectName | undefined {
  return AGENT_DIALECTS.get(id);
}

export function dialectOf({ backend, id = "" }: Runtime): DialectName {
  return (backend === "agent" ? dialectOfAgent(id) : undefined) ?? BACKEND_DIALECTS[backend];
}

export function parseDialectName(typed: unknown): DialectName {
  const name = typeof typed === "string" ? typed.trim().toLowerCase() : undefined;
  const dialect = DIALECT_NAMES.find((known) => known === name);
  if (dialect) return dialect;
  const reason = name === undefined ? "A dialect is named by a string." : `There is no dialect "${typed}".`;
  throw new GravlockError("invalid_usage", reason, `Use one of ${DIALECT_NAMES.join(", ")}.`);
}
