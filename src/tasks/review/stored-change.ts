import { changeToApply } from "../../changes/store.ts";
import { findRun, promptOf } from "../../runs/stored.ts";
import type { Face } from "../task.ts";
import type { RunChange } from "./source.ts";

/** A run's change, and the folder to review it in. */
export async function storedChange(
  name: string,
  asked: string | undefined,
  face: Face,
): Promise<{ workspace: string | undefined; stored: RunChange }> {
  const ledger = await face.services.ledger();
  const here = face.workspace(asked);
  const { id } = await findRun(ledger, name, { workspace: here, roots: face.roots });
  const change = await changeToApply(ledger, id);
  // Under another folder's rules, a calling model could be shown what this one's hide.
  const workspace = asked && !face.roots ? here : face.workspace(change.workspace);
  return { workspace, stored: { files: change.files, task: await promptOf(ledger, id) } };
}
