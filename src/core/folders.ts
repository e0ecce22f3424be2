import path from "node:path";
import type { Host } from "./host.ts";

export interface Folders {
  /** The user's `config.json`. It need not exist. */
  configFile: string;
  /** The ledger and everything else that gravlock keeps between runs. */
  state: string;
}

/** Where gravlock keeps things: under `GRAVLOCK_HOME`, or else where the platform expects. */
export function foldersOf(host: Host): Folders {
  const [config, state] = baseFolders(host);
  return { configFile: pathsOf(host).join(config, "config.json"), state };
}

/** An absolute path for one that a person typed, `~` included. */
export function expandPath(typed: string, host: Host, base = host.cwd): string {
  const isHome = typed === "~" || /^~[\\/]/.test(typed);
  const paths = pathsOf(host);
  return isHome ? paths.join(host.home, typed.slice(1)) : paths.resolve(base, typed);
}

/** The path rules of the host's platform. */
export function pathsOf(host: Pick<Host, "platform">): path.PlatformPath {
  return host.platform === "win32" ? path.win32 : path.posix;
}

function baseFolders(host: Host): [config: string, state: string] {
  const { env, home, platform } = host;
  if (env.GRAVLOCK_HOME) return [expandPath(env.GRAVLOCK_HOME, host), expandPath(env.GRAVLOCK_HOME, host)];
  const { join } = pathsOf(host);
  const under = (base: string | undefined, ...usual: string[]) =>
    join(base || join(home, ...usual), "gravlock");
  if (platform === "win32") {
    return [under(env.APPDATA, "AppData", "Roaming"), under(env.LOCALAPPDATA, "AppData", "Local")];
  }
  const apple = ["Library", "Application Support"];
  if (platform === "darwin") return [under(undefined, ...apple), under(undefined, ...apple)];
  return [under(env.XDG_CONFIG_HOME, ".config"), under(env.XDG_STATE_HOME, ".local", "state")];
}
