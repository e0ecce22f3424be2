import type { FileChange } from "../core/change.ts";
import { type Diff, diffOf } from "../executor/diff.ts";
import type { FileReport } from "./report.ts";

export function reportOn(change: FileChange, { added, removed }: Diff = diffOf(change)): FileReport {
  const { path, before, after } = change;
  return { path, before: before?.digest ?? null, after: after?.digest ?? null, added, removed };
}
