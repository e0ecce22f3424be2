import type { FileChange } from "../core/change.ts";
import { diffOf } from "../executor/diff.ts";

export interface FileReport {
  path: string;
  /** SHA-256, or null where there is no file. */
  before: string | null;
  after: string | null;
  added: number;
  removed: number;
}

export function reportOn(
  change: FileChange,
  { added, removed }: Pick<FileReport, "added" | "removed"> = diffOf(change),
): FileReport {
  const { path, before, after } = change;
  return { path, before: before?.digest ?? null, after: after?.digest ?? null, added, removed };
}
