import type { LimitFunction } from "p-limit";
import { onAbort } from "./abort.ts";

/**
 * Does `work` once `queue` has room. An abort ends the wait at once, and the work then never starts. Work that
 * has started is waited for, so that its processes are gone when this settles.
 */
export function queued<T>(queue: LimitFunction, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, () => reject(signal.reason));
    queue(() => {
      forget();
      signal.throwIfAborted();
      return work();
    }).then(resolve, reject);
  });
}
