import { realpathSync } from "node:fs";
import type { FileChange } from "../../core/change.ts";
import { GravlockError, messageOf, toGravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import type { System } from "../../system/system.ts";
import { recallFolders } from "./folder-memory.ts";
import { Journal, type LandingNote } from "./journal.ts";
import { planLanding } from "./plan.ts";
import { prepare } from "./prepare.ts";
import { keep, revert } from "./settle.ts";
import { switchFiles } from "./switch.ts";

export type { LandingNote } from "./journal.ts";
export { type Recovery, recoverLandings } from "./recover.ts";

export interface LandingRequest {
  workspace: string;
  files: readonly FileChange[];
  /** A private folder in gravlock's state. */
  journals: string;
  note: LandingNote;
  system: System;
  /** Records the landing, once every file is durably in place. If it rejects, the files go back. */
  onLanded(): Promise<void>;
}

/**
 * Writes a change into the user's folder, all or nothing. The caller holds a lock that keeps out other landings
 * and recoveries, and has run `recoverLandings` under it.
 */
export async function landFiles(request: LandingRequest): Promise<void> {
  const { files, journals, note, system, onLanded } = request;
  const { platform } = system.host;
  let journal: Journal | undefined;
  try {
    const workspace = realpathSync.native(request.workspace);
    const wanted = note.direction === "undo" ? recallFolders(journals, note.run) : [];
    const plan = planLanding({ workspace, files, wanted, direction: note.direction, platform });
    journal = await Journal.begin(journals, { owner: system.self, note, workspace, ...plan }, platform);
    await prepare(journal, files);
    await journal.enter("switching");
    await switchFiles(journal);
    await journal.enter("switched");
    await onLanded();
  } catch (error) {
    const failure = toGravlockError(error);
    throw journal ? await putBack(journal, failure) : failure;
  }
  // The landing is on record, so it has succeeded even if the tidying has to wait for a recovery.
  await keep(journal).catch(() => journal.abandon());
}

/** The change that undoes `files`. */
export function reverse(files: readonly FileChange[]): FileChange[] {
  return files.map(({ path, before, after }) => ({ path, before: after, after: before }));
}

/** Gives the error to report, which says so if anything could not go back. */
async function putBack(journal: Journal, failure: GravlockError): Promise<GravlockError> {
  const worse = (more: string, remedy: string) =>
    new GravlockError(failure.code, `${failure.reason} ${more}`, remedy, { cause: failure });
  try {
    const { untouched, saved } = await revert(journal);
    if (untouched.length === 0) return failure;
    const more = `The files were put back, except those edited meanwhile: ${some(untouched)}.`;
    return worse(more, saved.length > 0 ? `Compare them with ${some(saved)}.` : "Check them by hand.");
  } catch (error) {
    journal.abandon();
    const more = `Putting the files back failed too: ${messageOf(error)}.`;
    return worse(more, "Mend the cause; the next apply or undo puts them back first.");
  }
}
