import { join } from "node:path";
import type { Host } from "../../core/host.ts";
import { bareMachine } from "../../executor/command/confinement.ts";
import { toolchainsOf } from "../../executor/command/toolchains.ts";
import type { Confinement } from "../../system/sandbox.ts";
import type { Access, BackendSetup, Installation } from "../backend.ts";
import { dataFolder, settingsFile, signInOf } from "./account.ts";
import type { Build } from "./build.ts";

/** agy is shown what a command is, and beside that only its own folders and what it signs in with. */
export function confinementOf(access: Access, build: Build, setup: BackendSetup): Confinement {
  const { system, settings } = setup;
  const { host } = system;
  const workspace = workspaceOf(access);
  const bare = bareMachine({
    system,
    settings,
    workspace,
    toolchains: toolchainsOf(host, []),
    network: true,
  });
  const config = join(host.home, ".gemini", "config");
  // It unpacks ripgrep into the user's cache. On Linux that is in a home folder which is thrown away.
  const cache = host.platform === "darwin" ? [join(host.home, "Library", "Caches")] : [];
  const writable = [dataFolder(host), config, ...cache];
  const signIn = signInFiles(signInOf(build, setup).signIn, host).flatMap((path) => path || []);
  const readable = [
    ...[
      build.executable.command,
      ...build.executable.args,
      join(host.home, ".gemini", "GEMINI.md"),
      ...signIn,
    ],
    // Whatever agy would run or obey the next time, outside the sandbox, stays as it is.
    ...[settingsFile(host), join(config, "hooks.json"), join(config, "mcp_config.json")],
  ];
  if (access.kind === "edit") (access.approval === "plan" ? readable : writable).push(access.folder);
  return {
    ...bare,
    writable,
    readable: [...bare.readable, ...readable],
    hidden: [...bare.hidden.filter((path) => !signIn.includes(path)), ...(workspace ? [workspace] : [])],
  };
}

function workspaceOf(access: Access): string | undefined {
  if (access.kind === "none") return undefined;
  return access.kind === "edit" ? access.workspace : access.folder;
}

function signInFiles(signIn: Installation["signIn"], { env, home }: Host): (string | undefined)[] {
  if (signIn === "cloud") {
    return [env.GOOGLE_APPLICATION_CREDENTIALS, env.CLOUDSDK_CONFIG || join(home, ".config", "gcloud")];
  }
  if (signIn !== "google") return [];
  // The keyring: over the session's D-Bus on Linux, and in files on macOS.
  return [
    /unix:path=([^,;]+)/.exec(env.DBUS_SESSION_BUS_ADDRESS ?? "")?.[1],
    env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, "bus"),
    ...[home, "/"].map((top) => join(top, "Library", "Keychains")),
  ];
}
