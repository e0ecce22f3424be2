import { onAbort, withDeadline } from "../../core/abort.ts";
import { GravlockError } from "../../core/errors.ts";
import { duration } from "../../core/wording.ts";

/** Runs `work` with a signal that aborts after `ms`, or with `outer`. */
export function within<T>(
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  outer?: AbortSignal,
): Promise<T> {
  const reason = `The Gemini API did not answer within ${duration(ms)}.`;
  return withDeadline(ms, new GravlockError("network", reason, "Try again."), work, outer);
}

/**
 * Runs `work` with a signal that aborts `ms` later than `outer`. A request that creates something has to be
 * heard out, or its id is lost and it cannot be removed.
 */
export async function withGrace<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const forget = onAbort(outer, () => {
    timer = setTimeout(() => late.abort(outer.reason), ms);
  });
  try {
    return await work(late.signal);
  } finally {
    forget();
    clearTimeout(timer);
  }
}
