import { livenessOf } from "../system/processes.ts";
import type { LedgerContext } from "./store.ts";

/** How often a process marks its runs and locks as still its own. */
export const HEARTBEAT_MS = 30_000;
/** Many beats, to allow for clocks that differ and for short outages. */
const SILENCE_MS = 5 * 60_000;

/** Whether the owner of a run or a lock is gone. Only where its process cannot be looked at does silence decide. */
export function isAbandoned(
  { store, system, now }: LedgerContext,
  row: { owner: string; seen_at: number },
): boolean {
  if (row.owner === JSON.stringify(system.self)) return false;
  const liveness = livenessOf(store.parse(row.owner), system.host);
  return liveness === "unknown" ? now() - row.seen_at > SILENCE_MS : liveness === "gone";
}
