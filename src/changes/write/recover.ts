import { existsSync, statSync } from "node:fs";
import { toGravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { livenessOf } from "../../system/processes.ts";
import type { System } from "../../system/system.ts";
import { Journal, type LandingNote } from "./journal.ts";
import { keep, type Leftovers, revert } from "./settle.ts";

/** A laptop's host name changes with its network, so an owner may stay unknown for good. No landing takes this long. */
const UNKNOWN_OWNER_MS = 10 * 60_000;

export interface Recovery extends Leftovers {
  note: LandingNote;
  workspace: string;
  outcome: "kept" | "reverted";
}

export interface RecoveryRequest {
  journals: string;
  system: System;
  /** Whether this is the run's latest landing in the ledger. Asked only if every file was in place. */
  isRecorded(note: LandingNote): Promise<boolean>;
}

/** Finishes the landings of processes that died, so that the disk agrees with the ledger. */
export async function recoverLandings({
  journals,
  system,
  isRecorded,
}: RecoveryRequest): Promise<Recovery[]> {
  try {
    const recoveries: Recovery[] = [];
    for (const journal of Journal.findAll(journals, system.host.platform)) {
      const { note, workspace } = journal.landing;
      // A missing workspace may be on a drive that is not mounted just now.
      if (!isOrphan(journal, system.host) || !existsSync(workspace)) continue;
      if (journal.phase === "recorded" || (journal.phase === "switched" && (await isRecorded(note)))) {
        await keep(journal);
        recoveries.push({ note, workspace, outcome: "kept", untouched: [], saved: [] });
      } else recoveries.push({ note, workspace, outcome: "reverted", ...(await revert(journal)) });
    }
    return recoveries;
  } catch (error) {
    throw toGravlockError(error);
  }
}

function isOrphan(journal: Journal, host: Host): boolean {
  const liveness = journal.isAbandoned ? "gone" : livenessOf(journal.landing.owner, host);
  if (liveness !== "unknown") return liveness === "gone";
  return host.now().getTime() - statSync(journal.file).mtimeMs > UNKNOWN_OWNER_MS;
}
