import { closeSync, constants, fchmodSync, fstatSync, futimesSync, openSync, writeFileSync } from "node:fs";
import { type Stamp, stampOf } from "./stamp.ts";

/** A clone where the file system has them, and never a hard link, through which a write would reach the source. */
export const CLONE = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;

/** Writes a file where nothing stands, not even a link, with exactly this mode. */
export function writeNew(file: string, bytes: Uint8Array, mode: number, mtimeMs?: number): Stamp {
  const fd = openSync(file, "wx", mode & 0o777);
  try {
    writeFileSync(fd, bytes);
    if (mtimeMs !== undefined) futimesSync(fd, mtimeMs / 1000, mtimeMs / 1000);
    const stats = fstatSync(fd);
    if ((stats.mode & 0o777) === (mode & 0o777)) return stampOf(stats);
    // The umask took some bits away.
    fchmodSync(fd, mode & 0o777);
    return stampOf(fstatSync(fd));
  } finally {
    closeSync(fd);
  }
}
