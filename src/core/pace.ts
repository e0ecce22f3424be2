import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 20;

export interface Pace {
  isDue(): boolean;
  rest(): Promise<void>;
}

/**
 * Synchronous file calls are several times faster than the thread pool on small files. Resting between slices
 * of them keeps a server responsive, and lets a cancellation through.
 */
export function pacer(signal?: AbortSignal): Pace {
  let due = 0;
  return {
    isDue: () => performance.now() >= due,
    async rest() {
      await nextTurn();
      signal?.throwIfAborted();
      due = performance.now() + SLICE_MS;
    },
  };
}
