import { closeSync, fchmodSync, fchownSync, openSync, type Stats, writeFileSync } from "node:fs";
import { unless } from "../core/errors.ts";

export type Owner = Pick<Stats, "uid" | "gid">;

/** Exact bits, or those from which the umask takes its share, as it does for any new file. */
export type Mode = number | { atMost: number };

/** What a file system with neither owners nor modes answers, and any other to someone who may not set them. */
export const CANNOT_SET = ["EPERM", "EINVAL", "ENOTSUP", "ENOSYS"];

/** Writes a file where nothing stands, and leaves it open for the caller to flush and close. */
export function createFile(file: string, content: string | Uint8Array, mode: Mode, owner?: Owner): number {
  const fd = openSync(file, "wx", typeof mode === "number" ? 0o600 : mode.atMost);
  try {
    writeFileSync(fd, content);
    // Run as root in a container, we would otherwise take the user's files away from them.
    if (owner) unless(CANNOT_SET, () => fchownSync(fd, owner.uid, owner.gid));
    if (typeof mode === "number") unless(CANNOT_SET, () => fchmodSync(fd, mode));
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}
