import { NetChange } from "../../changes/net-change.ts";
import { GravlockError } from "../../core/errors.ts";
import { readVersion } from "../../executor/read-version.ts";
import type { Place } from "./place.ts";

/** Edits are held in memory, over the workspace as it is. Nothing is written and nothing runs. */
export function draftPlace(workspace: string): Place {
  const edits = new NetChange();
  return {
    root: workspace,
    versionAt({ absolute, relative }) {
      const edited = edits.get(relative);
      return edited ? edited.after : readVersion(absolute);
    },
    write: (change) => edits.add(change),
    run: () =>
      Promise.reject(new GravlockError("unsupported", "No command can run here.", "Use the file tools.")),
    changes: async () => edits.files(),
    close: async () => {},
  };
}
