import { expect, vi } from "vitest";

/**
 * Gives a function that runs out every timer which has since been set for `ms`. A test can then leave a limit long,
 * so that a slow machine does not meet it early, and still not wait for it.
 */
export function watchTimers(ms) {
  const { mock } = vi.spyOn(globalThis, "setTimeout");
  const callbacks = () => mock.calls.flatMap(([callback, after]) => (after === ms ? callback : []));
  return async () => {
    await expect.poll(callbacks).not.toHaveLength(0);
    for (const callback of callbacks()) callback();
  };
}
