import { type FileChange, isSameVersion } from "../core/change.ts";
import { foldersTo } from "../workspace/relative-path.ts";

/** A series of edits, as one change from each file's first version to its last. */
export class NetChange {
  readonly #files = new Map<string, FileChange>();
  readonly #folders = new Set<string>();

  get(path: string): FileChange | undefined {
    return this.#files.get(path);
  }

  /** Whether any edit was in this folder, or under it. */
  reaches(folder: string): boolean {
    return this.#folders.has(folder);
  }

  /** Whether the edit goes on from the last one here. If not, someone else has changed the file in between. */
  continues({ path, before }: FileChange): boolean {
    const last = this.#files.get(path);
    return last !== undefined && isSameVersion(last.after, before);
  }

  /** The file's net change with this edit. It never reaches back past someone else's work, which undo would wipe. */
  with(change: FileChange): FileChange {
    const last = this.continues(change) ? this.#files.get(change.path) : undefined;
    return last ? { ...change, before: last.before } : change;
  }

  add(change: FileChange): void {
    this.#files.set(change.path, this.with(change));
    for (const folder of foldersTo(change.path)) this.#folders.add(folder);
  }

  files(): FileChange[] {
    const changed = [...this.#files.values()].filter(({ before, after }) => !isSameVersion(before, after));
    return changed.sort((a, b) => (a.path < b.path ? -1 : 1));
  }
}
