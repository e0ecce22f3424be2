import { readdir } from "node:fs/promises";
import { journalsOf } from "../changes/journals.ts";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import type { withLandings } from "../gate/landings.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Services } from "./services.ts";

export type Land = Parameters<Parameters<typeof withLandings>[1]>[0];

/** Tidies up after any apply or undo that was cut off, and gives what to tell the user. Never rejects. */
export async function recoverIfNeeded(services: Services, signal?: AbortSignal): Promise<string[]> {
  const journals = journalsOf(services.settings);
  const entries = await readdir(journals, { withFileTypes: true }).catch(() => []);
  if (!entries.some((entry) => entry.isFile())) return [];
  try {
    return (await whileNothingElseLands(services, signal, async () => ({ notices: [] }))).notices;
  } catch (error) {
    return [
      `An apply or undo was cut off, and could not be tidied up yet. ${toGravlockError(error).message}`,
    ];
  }
}

/** Does `work` under the landing lock. What recovery did beforehand is told whether or not the work succeeds. */
export async function whileNothingElseLands<T extends { notices: string[] }>(
  services: Services,
  signal: AbortSignal | undefined,
  work: (ledger: Ledger, land: Land) => Promise<T>,
): Promise<T> {
  const { system, settings } = services;
  const [ledger, { withLandings }] = await Promise.all([services.ledger(), import("../gate/landings.ts")]);
  const recovered: string[] = [];
  const scope = { ledger, system, settings, signal, notify: recovered.push.bind(recovered) };
  try {
    const result = await withLandings(scope, (land) => work(ledger, land));
    return { ...result, notices: [...recovered, ...result.notices] };
  } catch (thrown) {
    const error = toGravlockError(thrown);
    if (recovered.length === 0) throw error;
    throw new GravlockError(error.code, [...recovered, error.reason].join(" "), error.remedy, {
      cause: error,
    });
  }
}
