import { unlinkSync } from "node:fs";
import { unless } from "../core/errors.ts";

/**
 * Removes a file or a link, if there is one. Not fs.rmSync: in some releases of Node 24 that does nothing, and
 * says nothing, for a broken link, and on Windows for a path that is not ASCII.
 */
export function removeFile(absolute: string): void {
  unless(["ENOENT"], () => unlinkSync(absolute));
}
