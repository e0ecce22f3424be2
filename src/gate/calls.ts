import type { ToolCall } from "../core/actions.ts";
import { type ErrorCode, type GravlockError, toGravlockError } from "../core/errors.ts";
import { excerpt } from "../core/wording.ts";
import type { Desk } from "./desk.ts";
import { Entry } from "./entry.ts";
import { Unfinished } from "./prepare/command.ts";
import { prepare } from "./prepare/index.ts";
import { isIncompatible, type Reading } from "./reading.ts";
import type { Handled } from "./report.ts";

/** A call that the provider ran, or turned down, by itself. */
export interface Sighting {
  error?: string;
  /** Whether the provider works in the run's own folder, and not in a sandbox of its own. */
  runsLocally?: boolean;
}

/** Things that went wrong in the doing. Every other code is a refusal. */
const FAILURES: readonly ErrorCode[] = [
  "io_error",
  "internal",
  "function_failed",
  "timeout",
  "cancelled",
  "interrupted",
];

/** Takes one call through normalize → policy → record intent → execute → record result. */
export async function handleCall(call: ToolCall, reading: Reading, desk: Desk): Promise<Handled> {
  const entry = new Entry(call, reading, desk);
  try {
    desk.signal.throwIfAborted();
    const step = await entry.read();
    reading.admit?.(step);
    const prepared = await prepare(step, entry.findings, desk);
    if (desk.isShadow) {
      await prepared.rehearse?.();
      return await entry.close("observed", { result: { status: "not run" } });
    }
    await entry.recordIntent(prepared.beforePerforming?.());
    return await entry.close("executed", { result: await prepared.perform() });
  } catch (thrown) {
    const error = toGravlockError(thrown);
    const printed = error instanceof Unfinished ? error.result : undefined;
    const outcome = printed || FAILURES.includes(error.code) ? "failed" : "refused";
    const result = { ...printed, error: `${error.code}: ${error.message}` };
    return entry.close(desk.isShadow ? "observed" : outcome, { result, error });
  }
}

/** Records a call that is not ours to perform. Only what the dialect does not know counts against it. */
export async function observeCall(
  call: ToolCall,
  reading: Reading,
  seen: Sighting,
  desk: Desk,
): Promise<Handled> {
  const entry = new Entry(call, reading, desk, seen.runsLocally ?? false);
  let error: GravlockError | undefined;
  try {
    await entry.read();
  } catch (thrown) {
    // A provider's account of its own calls is often abridged, so a missing argument means nothing.
    if (isIncompatible(toGravlockError(thrown))) error = toGravlockError(thrown);
  }
  if (seen.runsLocally && (seen.error !== undefined || entry.hasVanished())) error ??= entry.objection();
  const message = seen.error && excerpt(seen.error, 500);
  const handled = await entry.close("observed", { result: {}, error, message });
  // Or an ignored file that it wrote would pass for build output, and be dropped.
  if (seen.error === undefined && handled.path !== undefined) desk.place.noteEdit?.(handled.path);
  return handled;
}
