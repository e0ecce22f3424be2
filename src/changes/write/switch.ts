import { renameSync } from "node:fs";
import { persist } from "./disk.ts";
import { makeFolders, removeFolders } from "./folders.ts";
import { conflict, holds, isReachable } from "./inspect.ts";
import type { Journal, Step } from "./journal.ts";

/** Deletions go first, since a new file or folder may need the name. */
export async function switchFiles(journal: Journal): Promise<void> {
  const { workspace, made, removed } = journal.landing;
  const move = (step: Step, from: string, to: string) =>
    persist(journal.platform, () => {
      // The user may have saved the file while the others were being prepared.
      if (!isReachable(workspace, step.path) || !holds(workspace, step.path, step.before))
        throw conflict([step.path]);
      renameSync(from, to);
    });

  for (const step of journal.steps) if (step.before && !step.after) await move(step, step.target, step.old);
  await removeFolders(journal, removed);
  makeFolders(journal, made);
  for (const step of journal.steps) if (step.after) await move(step, step.fresh, step.target);
  await journal.syncWorkspace();
}
