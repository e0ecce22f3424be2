import type { ToolCall } from "../../core/actions.ts";
import type { Access } from "../backend.ts";

// These touch nothing, and the CLI's own instructions may ask for them even where they are denied.
const HOUSEKEEPING = ["update_topic", "write_todos"];

/** Puts on record a call that the CLI ran or turned down by itself. */
export async function observe(access: Access, call: ToolCall, error: string | undefined): Promise<void> {
  if (access.kind === "none" || HOUSEKEEPING.includes(call.name)) return;
  await access.tools.observe(call, { error });
}
