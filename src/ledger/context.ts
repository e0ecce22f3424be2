import type { System } from "../system/system.ts";
import type { Store } from "./store.ts";

/** What every part of an open ledger works with. */
export interface LedgerContext {
  readonly store: Store;
  /** Where new raw content goes: `store`, or beside a shared ledger this machine's own. */
  readonly contentStore: Store;
  /** Everywhere that raw content may be. */
  readonly stores: readonly Store[];
  /** Whether other machines use `store` too. */
  readonly shared: boolean;
  readonly system: System;
  now(): number;
}
