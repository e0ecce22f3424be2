import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";

/**
 * What a confined program may touch. Whatever is not listed is read-only. The longest path that covers a file
 * decides, and for one path listed twice, the stricter list. A path that does not exist is skipped.
 */
export interface Confinement {
  writable: string[];
  /** Read-only, even inside something hidden or writable. */
  readable: string[];
  /** Files or folders. */
  hidden: string[];
  /** Without it, the folders where local services keep their sockets are hidden too. */
  network: boolean;
}

export interface Layer {
  access: "writable" | "readable" | "hidden";
  /** With every symlink resolved. */
  path: string;
  /** As it was listed. */
  alias: string;
  isFolder: boolean;
}

/** Docker, D-Bus and ssh-agent listen here, and a Unix socket answers even on a read-only mount. */
export const SOCKET_FOLDERS = ["/run", "/var/run", "/tmp", "/var/tmp", "/var/snap", "/mnt/wsl", "/mnt/wslg"];

/** The confinement in the order in which to apply it: each layer overrides those before it. */
export function layersOf(confinement: Confinement): Layer[] {
  const listed = (access: Layer["access"], paths: string[]) => paths.flatMap((path) => layerOf(access, path));
  return [
    ...listed("hidden", confinement.network ? [] : SOCKET_FOLDERS),
    ...listed("writable", confinement.writable),
    ...listed("readable", confinement.readable),
    ...listed("hidden", confinement.hidden),
  ].sort((a, b) => a.path.length - b.path.length);
}

function layerOf(access: Layer["access"], listed: string): Layer[] {
  try {
    const path = realpathSync.native(listed);
    return [{ access, path, alias: resolve(listed), isFolder: statSync(path).isDirectory() }];
  } catch {
    // What we cannot reach, the confined program cannot reach either.
    return [];
  }
}
