import type { ToolCall } from "../../core/actions.ts";
import type { Access } from "../backend.ts";
import { plainName } from "./policy.ts";

// These touch nothing, and the CLI's own instructions may ask for them even where they are denied.
const HOUSEKEEPING = ["update_topic", "write_todos"];

/** Puts on record a call that the CLI turned down by itself, and that the gate therefore never saw. */
export async function observe(access: Access, call: ToolCall, error: string | undefined): Promise<void> {
  if (access.kind === "none" || error === undefined || HOUSEKEEPING.includes(call.name)) return;
  await access.tools.observe({ ...call, name: plainName(call.name) }, { error });
}
