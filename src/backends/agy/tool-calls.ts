import { z } from "zod";
import type { ToolCall } from "../../core/actions.ts";
import type { Access } from "../backend.ts";

/** Tools with which agy runs its own turn. They touch nothing of the user's. */
const HOUSEKEEPING = new Set([
  ...["finish", "manage_task", "manage_inbox", "manage_subagents", "send_message", "command_status"],
  ...["wait", "wait_5_seconds", "list_permissions"],
  ...["ask_permission", "ask_custom_permission", "ask_question"],
]);

/** The spelling before 1.5.2, and today's, which is the one that the `agy` dialect knows. */
const RENAMED = new Map<string, { name: string; args: Record<string, string> }>([
  ["view_file", { name: "read_file", args: { AbsolutePath: "Path" } }],
  ["write_to_file", { name: "write_file", args: { TargetFile: "Path", CodeContent: "Content" } }],
  [
    "replace_file_content",
    {
      name: "edit_file",
      args: { TargetFile: "Path", TargetContent: "Target", ReplacementContent: "Replacement" },
    },
  ],
]);

const fields = z.record(z.string(), z.unknown()).catch({});

/** Puts a call that agy ran or turned down on the record. */
export async function reportCall(access: Access, call: ToolCall, error?: string): Promise<void> {
  if (access.kind === "none" || HOUSEKEEPING.has(call.name)) return;
  const renamed = RENAMED.get(call.name);
  const names = new Map(Object.entries(renamed?.args ?? {}));
  const args = Object.entries(fields.parse(call.args)).map(([name, value]) => [
    names.get(name) ?? name,
    value,
  ]);
  await access.tools.observe({ name: renamed?.name ?? call.name, args: Object.fromEntries(args) }, { error });
}
