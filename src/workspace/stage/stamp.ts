import type { Stats } from "node:fs";

/** Enough to tell that a file was not touched. A program can put back its size and mtime, but not its ctime. */
export type Stamp = Pick<Stats, "ino" | "size" | "mode" | "mtimeMs" | "ctimeMs">;

export function stampOf({ ino, size, mode, mtimeMs, ctimeMs }: Stats): Stamp {
  return { ino, size, mode, mtimeMs, ctimeMs };
}

export function isSameStamp(a: Stamp, b: Stamp | undefined): boolean {
  return (
    a.ctimeMs === b?.ctimeMs &&
    a.mtimeMs === b.mtimeMs &&
    a.size === b.size &&
    a.ino === b.ino &&
    a.mode === b.mode
  );
}
