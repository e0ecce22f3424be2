import { chmodSync, mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { unless } from "../../core/errors.ts";
import { CANNOT_SET } from "../../executor/create-file.ts";
import { persist } from "./disk.ts";
import { isReachable, lookUp } from "./inspect.ts";
import type { Folders, Journal } from "./journal.ts";

/** Makes those that are missing, wherever nothing else stands in the way. */
export function makeFolders({ landing: { workspace } }: Journal, folders: Folders): void {
  for (const { path, mode, atMost } of folders) {
    if (!isReachable(workspace, path)) continue;
    const absolute = join(workspace, path);
    if (!lookUp(workspace, path)) mkdirSync(absolute, { mode: mode ?? atMost });
    // The umask may have taken bits away, here or just before a crash.
    const stats = lookUp(workspace, path);
    if (mode === undefined || !stats?.isDirectory() || (stats.mode & 0o7777) === mode) continue;
    unless(CANNOT_SET, () => chmodSync(absolute, mode));
  }
}

/** Removes those that are empty. */
export async function removeFolders(
  { landing: { workspace }, platform }: Journal,
  folders: Folders,
): Promise<void> {
  for (const { path } of folders.toReversed()) {
    if (!lookUp(workspace, path)?.isDirectory()) continue;
    await persist(platform, () => unless(["ENOTEMPTY", "EEXIST"], () => rmdirSync(join(workspace, path))));
  }
}
