import { withDeadline } from "../core/abort.ts";
import { GravlockError } from "../core/errors.ts";
import type { BackendName } from "../core/runtime.ts";

/** Runs `work` with a signal that aborts with `outer`, or at the user's deadline. */
export function byDeadline<T>(
  backend: BackendName,
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<T>,
  outer?: AbortSignal,
): Promise<T> {
  const reason = `${backend} timed out after ${Number((timeoutMs / 1000).toFixed(1))}s.`;
  const remedy = "Ask for less at once, or raise GEMINI_MCP_TIMEOUT (minutes).";
  return withDeadline(timeoutMs, new GravlockError("timeout", reason, remedy), work, outer);
}
