import type { DialectName, ToolCall } from "../core/actions.ts";
import { isRecord } from "./fields.ts";
import { DIALECTS } from "./registry.ts";

/** What a call sets out to change. */
export type Aim = { kind: "edit"; path: string | undefined } | { kind: "command" };

/** Goes by the tool's name, so that an edit too broken to normalize still counts as an edit that was not made. */
export function aimOf({ name, args }: ToolCall, dialect: DialectName): Aim | undefined {
  const { edits, commands, pathFields } = DIALECTS[dialect].effects;
  if (commands.includes(name)) return { kind: "command" };
  if (!edits.includes(name)) return undefined;
  const given = isRecord(args) ? pathFields.map((field) => args[field]) : [];
  return { kind: "edit", path: given.find((value) => typeof value === "string") };
}
