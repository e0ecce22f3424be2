import { dirname, resolve } from "node:path";
import type { Host } from "../core/host.ts";
import { findExecutable } from "../system/executable.ts";

/** Whether a shell would find the program. `findExecutable` also looks where a shell does not. */
export function isOnPath(program: string, host: Host): boolean {
  const found = findExecutable(program, host);
  const [, path = ""] = Object.entries(host.env).find(([name]) => name.toUpperCase() === "PATH") ?? [];
  const folders = path.split(host.platform === "win32" ? ";" : ":");
  return found !== undefined && folders.some((folder) => resolve(folder) === dirname(found.path));
}
