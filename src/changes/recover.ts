import { GravlockError, toGravlockError } from "../core/errors.ts";
import type { Settings } from "../core/settings.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { System } from "../system/system.ts";
import { hasJournals } from "./journals.ts";
import type { ChangeWriter } from "./lock.ts";

/** The part of a process's `Services` that a write needs. */
interface WriteServices {
  system: System;
  settings: Settings;
  ledger(): Promise<Ledger>;
}

/** Tidies up after any apply or undo that was cut off, and gives what to tell the user. Never rejects. */
export async function recoverIfNeeded(services: WriteServices, signal?: AbortSignal): Promise<string[]> {
  if (!(await hasJournals(services.settings))) return [];
  try {
    return (await afterRecovery(services, signal, async () => ({ notices: [] }))).notices;
  } catch (error) {
    return [
      `An apply or undo was cut off, and could not be tidied up yet. ${toGravlockError(error).message}`,
    ];
  }
}

/** Does `work` under the write lock. What recovery did beforehand is told whether or not the work succeeds. */
export async function afterRecovery<T extends { notices: string[] }>(
  services: WriteServices,
  signal: AbortSignal | undefined,
  work: (writer: ChangeWriter) => Promise<T>,
): Promise<T> {
  const { system, settings } = services;
  const [ledger, { withWriteLock }] = await Promise.all([services.ledger(), import("./lock.ts")]);
  const recovered: string[] = [];
  const notify = (...notices: string[]) => recovered.push(...notices);
  try {
    const result = await withWriteLock({ ledger, system, settings, signal, notify }, work);
    return { ...result, notices: [...recovered, ...result.notices] };
  } catch (thrown) {
    const error = toGravlockError(thrown);
    if (recovered.length === 0) throw error;
    const reason = [...recovered, error.reason].join(" ");
    throw new GravlockError(error.code, reason, error.remedy, { cause: error });
  }
}
