import { lstatSync, type Stats, statSync } from "node:fs";
import { errnoOf } from "../core/errors.ts";

/** What stands at a path, if anything. A link there is not followed. */
export function statsAt(absolute: string): Stats | undefined {
  try {
    return lstatSync(absolute, { throwIfNoEntry: false });
  } catch (error) {
    if (errnoOf(error) === "ENOTDIR" || errnoOf(error) === "ELOOP") return undefined;
    throw error;
  }
}

/** Whether a path leads to a folder, through links too. */
export function isFolder(absolute: string): boolean {
  try {
    return statSync(absolute).isDirectory();
  } catch {
    return false;
  }
}
