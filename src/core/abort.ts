import type { LimitFunction } from "p-limit";

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  let forget = () => {};
  const aborted = new Promise<never>((_, reject) => {
    forget = onAbort(signal, () => reject(signal.reason));
  });
  try {
    return await Promise.race([aborted, work]);
  } finally {
    forget();
  }
}

/** Runs `work` with a signal that aborts with `outer`, or after `ms` with `late` as its reason. */
export async function withDeadline<T>(
  ms: number,
  late: Error,
  work: (signal: AbortSignal) => Promise<T>,
  outer?: AbortSignal,
): Promise<T> {
  const stop = new AbortController();
  const forget = onAbort(outer, () => stop.abort(outer?.reason));
  const timer = setTimeout(() => stop.abort(late), ms);
  try {
    return await work(stop.signal);
  } finally {
    clearTimeout(timer);
    forget();
  }
}

/**
 * Calls `react` when the signal aborts, or now if it has. Call the result when that no longer applies.
 * AbortSignal.any would do for joining signals, but on Node 20 it leaks when one of them lives long.
 */
export function onAbort(signal: AbortSignal | undefined, react: () => void): () => void {
  if (signal?.aborted) react();
  signal?.addEventListener("abort", react, { once: true });
  return () => signal?.removeEventListener("abort", react);
}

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
