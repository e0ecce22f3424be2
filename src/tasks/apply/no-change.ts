import { notesGone } from "../../changes/undo-notes.ts";
import { GravlockError } from "../../core/errors.ts";
import type { Ledger, StoredRun } from "../../ledger/ledger.ts";
import { isOfStoredChange } from "../../runs/timeline.ts";

/** Why a run has no stored change. */
export async function noChange(
  ledger: Ledger,
  { id }: StoredRun,
  direction: "apply" | "undo",
): Promise<GravlockError> {
  const refusal = (reason: string, remedy: string) => new GravlockError("not_applicable", reason, remedy);
  const events = await ledger.events.of(id);
  if (events.some(isOfStoredChange))
    return refusal(`The change of run ${id} has been pruned.`, "It can no longer be applied or undone.");
  const notes = events.findLast(({ content }) => content.undo);
  if (notes === undefined) return refusal(`Run ${id} left no change.`, `See \`gravlock runs ${id}\`.`);
  if ((await ledger.events.content(notes, "undo")) === undefined) return notesGone(id);
  if (direction === "undo") return refusal(`No edit of run ${id} is in place.`, "There is nothing to undo.");
  const reason = `Run ${id} edited the workspace directly, and died before it stored a change.`;
  return refusal(reason, `\`gravlock undo ${id}\` takes out the edits that it made.`);
}
