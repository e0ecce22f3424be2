import { journalsOf } from "../changes/journals.ts";
import {
  type LandingNote,
  type LandingRequest,
  landFiles,
  type Recovery,
  recoverLandings,
} from "../changes/write/index.ts";
import { some } from "../core/wording.ts";
import type { GateScope } from "./scope.ts";

type Land = (request: Omit<LandingRequest, "journals" | "system">) => Promise<void>;

/** Does `work` while no other process on this machine is landing files, once any that died doing so is tidied. */
export async function withLandings<T>(
  {
    ledger,
    system,
    settings,
    signal,
    notify,
  }: Pick<GateScope, "ledger" | "system" | "settings" | "notify"> & { signal?: AbortSignal },
  work: (land: Land) => Promise<T>,
): Promise<T> {
  const journals = journalsOf(settings);
  const isRecorded = async ({ run, direction }: LandingNote) =>
    (await ledger.changes.get(run))?.state === (direction === "apply" ? "applied" : "undone");
  const lock = await ledger.lock(`landing:${system.self.machine}`, signal);
  try {
    notify(...(await recoverLandings({ journals, system, isRecorded })).flatMap(describe));
    return await work((request) => landFiles({ ...request, journals, system }));
  } finally {
    await lock.release();
  }
}

function describe({ note, workspace, outcome, untouched, saved }: Recovery): string[] {
  if (outcome === "kept") return [];
  const notice = `The ${note.direction} of ${note.run} was cut off halfway, so the files in ${workspace} were put back.`;
  if (untouched.length === 0) return [notice];
  const copies = saved.length > 0 ? ` Their earlier versions are kept: ${some(saved)}.` : "";
  return [`${notice} These had been edited since, and were left alone: ${some(untouched)}.${copies}`];
}
