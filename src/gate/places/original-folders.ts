import { readdirSync } from "node:fs";
import { join } from "node:path";
import { journalsOf } from "../../changes/journals.ts";
import type { NetChange } from "../../changes/net-change.ts";
import { noteFolders, recallFolders } from "../../changes/write/folder-memory.ts";
import type { Folders } from "../../changes/write/journal.ts";
import { foldersTo } from "../../workspace/relative-path.ts";
import { statsAt } from "../../workspace/stats.ts";
import type { GateScope } from "../scope.ts";

/** Undo takes a folder away with its last file. This notes those that were there before a live run, to be kept. */
export class OriginalFolders {
  readonly #scope: GateScope;
  readonly #edits: NetChange;
  readonly #folders: Folders = [];

  constructor(scope: GateScope, edits: NetChange) {
    this.#scope = scope;
    this.#edits = edits;
  }

  async beforeCreating(file: string): Promise<void> {
    for (const path of foldersTo(file)) {
      const absolute = join(this.#scope.workspace, path);
      const stats = statsAt(absolute);
      if (stats?.isDirectory() && !this.#edits.reaches(path) && readdirSync(absolute).length === 0)
        await this.add([{ path, mode: stats.mode & 0o7777 }]);
    }
  }

  /** What a command's landing has just noted in place of our own notes, less the folders that the run made. */
  ofLanding(): Folders {
    const { settings, run } = this.#scope;
    return recallFolders(journalsOf(settings), run).filter(({ path }) => !this.#edits.reaches(path));
  }

  async add(folders: Folders): Promise<void> {
    const { settings, run } = this.#scope;
    this.#folders.push(...folders);
    await noteFolders(journalsOf(settings), run, this.#folders);
  }
}
