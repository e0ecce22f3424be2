import { NetChange } from "../../changes/net-change.ts";
import type { FileChange, FileVersion } from "../../core/change.ts";
import { GravlockError } from "../../core/errors.ts";
import { readVersion } from "../../executor/read-version.ts";
import type { CommandRequest, CommandResult } from "../../executor/run-command.ts";
import type { Content } from "../../ledger/ledger.ts";
import type { ConfinedPath } from "../../workspace/confine.ts";

/** Where a run's actions take effect. */
export interface WorkArea {
  /** The real folder that paths are confined to, and that is listed and searched. */
  readonly root: string;
  /** Whether an edit that needs review can be made now and held later. */
  readonly canHold: boolean;
  versionAt(path: ConfinedPath): FileVersion | null;
  /** Where an edit reaches the user at once: refuses one too many, and gives what undo needs on record first. */
  beforeWriting?(change: FileChange, changedLines: number): Content;
  write(change: FileChange): void | Promise<void>;
  /** Told of a file that the provider says it edited here by itself. */
  noteEdit?(relative: string): void;
  /** Whether the user has something at this path that is missing here. */
  lacks?(path: ConfinedPath): boolean;
  /** `inFolder` gives the request for the folder in which it will really run. */
  run(inFolder: (folder: string) => CommandRequest): Promise<CommandResult & { note?: string }>;
  /** The run's whole change so far. */
  changes(): Promise<FileChange[]>;
  /** The paths that were written here, but that the last `changes` had to leave out. */
  dropped?(): string[];
  files?(): string[];
  close?(): Promise<void>;
}

/** Edits are held in memory, over the workspace as it is. Nothing is written and nothing runs. */
export function draftArea(workspace: string): WorkArea {
  const edits = new NetChange();
  return {
    root: workspace,
    canHold: true,
    versionAt({ absolute, relative }) {
      const edited = edits.get(relative);
      return edited ? edited.after : readVersion(absolute);
    },
    write: (change) => edits.add(change),
    run: () =>
      Promise.reject(new GravlockError("unsupported", "No command can run here.", "Use the file tools.")),
    changes: async () => edits.files(),
  };
}
