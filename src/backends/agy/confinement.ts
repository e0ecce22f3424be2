import { join } from "node:path";
import type { Confinement } from "../../system/sandbox.ts";
import type { Access, BackendSetup } from "../backend.ts";
import { dataFolder, settingsFile } from "./account.ts";
import type { Build } from "./build.ts";

/** A command is shown no home folder at all. agy signs in from it, so here others' credentials are hidden by name. */
const CREDENTIALS = [
  ...[".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/gh", ".npmrc", ".pypirc", ".pgpass"],
  ...[".aws", ".azure", ".kube", ".docker", ".vault-token", ".claude", ".claude.json", ".codex"],
];

/** What agy may see and change inside the OS sandbox. */
export function confinementOf(
  access: Access,
  { executable }: Build,
  { system, settings }: BackendSetup,
): Confinement {
  const { host } = system;
  const config = join(host.home, ".gemini", "config");
  const cache = host.platform === "darwin" ? join(host.home, "Library", "Caches") : join(host.home, ".cache");
  const writable = [dataFolder(host), config, host.env.XDG_CACHE_HOME || cache];
  // Whatever agy would run or obey the next time, outside the sandbox, stays as it is.
  const readable = [settingsFile(host), join(config, "hooks.json"), join(config, "mcp_config.json")];
  const hidden = [settings.folders.state, settings.folders.configFile];
  if (access.kind === "edit") (access.approval === "plan" ? readable : writable).push(access.folder);
  if (access.kind !== "none") hidden.push(access.kind === "edit" ? access.workspace : access.folder);
  return {
    writable,
    readable: [...readable, executable.command, ...executable.args],
    hidden: [...hidden, ...CREDENTIALS.map((name) => join(host.home, name))],
    network: true,
  };
}
