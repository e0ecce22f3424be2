import { errnoOf } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";

const REASONS = {
  unreadable: "what could not be read",
  special: "pipes, sockets and devices",
  leadsBack: "links to a folder above the workspace, since a write through them could reach it",
};

/** What a stage had to go without, for its notices. */
export class Omissions {
  readonly #byReason = new Map<string, string[]>();
  readonly paths = new Set<string>();

  add(reason: keyof typeof REASONS, path: string): void {
    const paths = this.#byReason.get(REASONS[reason]) ?? [];
    paths.push(path);
    this.#byReason.set(REASONS[reason], paths);
    this.paths.add(path);
  }

  /** Reads from a folder that is in use, where a file may be gone or locked by the time it is reached. */
  attempt<T>(path: string, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.excuse(path, error);
      return undefined;
    }
  }

  excuse(path: string, error: unknown): void {
    if (!["ENOENT", "ENOTDIR", "EACCES", "EPERM", "EBUSY", "ELOOP"].includes(errnoOf(error) ?? ""))
      throw error;
    this.add("unreadable", path);
  }

  notices(): string[] {
    return [...this.#byReason].map(([reason, paths]) => `The stage leaves out ${reason}: ${some(paths)}.`);
  }
}
