import { isAbsolute, join, relative, sep } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { bareMachine } from "../../executor/command/confinement.ts";
import { toolchainsOf } from "../../executor/command/toolchains.ts";
import type { Confinement, Sandbox } from "../../system/sandbox.ts";
import type { Access, BackendSetup, Installation } from "../backend.ts";
import { dataFolder, ownRules, settingsFile, signInOf } from "./account.ts";
import { type AgyBuild, nameOf } from "./build.ts";

/** How agy is held to a turn's access. */
export interface Restraint {
  /** Where it works. A question gets an empty folder instead. */
  stage: string | undefined;
  flags: string[];
  sandbox: { tool: Sandbox; confinement: Confinement } | undefined;
  /** Nothing that it does can change a file. */
  harmless: boolean;
  /** What could not be enforced. */
  notices: string[];
}

export type SandboxProbe = () => Promise<Sandbox | { unavailable: string }>;
type EditAccess = Extract<Access, { kind: "edit" }>;

const ALWAYS_DENIED = ["mcp(*)", "read_url(*)", "execute_url(*)"];
/** agy runs the hooks and MCP servers that it finds in these, so a later attempt would run what one wrote. */
const CONFIG_FOLDERS = [".agents", ".agent", "_agents", "_agent", ".gemini"];

export function hasRules(build: AgyBuild): boolean {
  return build.offers.has("--settings");
}

export async function restraintFor(
  access: Access,
  build: AgyBuild,
  setup: BackendSetup,
  probe: SandboxProbe,
): Promise<Restraint> {
  const edit = access.kind === "edit" ? access : undefined;
  const found = edit || !hasRules(build) ? await probe() : undefined;
  const tool = found && "wrap" in found ? found : undefined;
  const isConfined = hasRules(build) || tool !== undefined;
  return {
    stage: edit?.folder,
    flags: hasRules(build) ? [rulesFlag(edit, setup)] : modeFlags(edit, build),
    sandbox: tool && { tool, confinement: confinementOf(access, build, setup) },
    harmless: isConfined && (!edit || edit.approval === "plan"),
    notices: noticesOf(edit, build, found && "unavailable" in found ? found.unavailable : undefined),
  };
}

function rulesFlag(edit: EditAccess | undefined, { system }: BackendSetup): string {
  const { allow, deny } = edit
    ? editRules(edit)
    : { allow: [], deny: ["read_file(*)", "write_file(*)", "command(*)"] };
  const own = ownRules(system.host);
  const permissions = { allow, ask: own.ask, deny: [...deny, ...ALWAYS_DENIED, ...own.deny] };
  // Auto, the default mode from 1.5.7, runs commands and writes anywhere without asking.
  return `--settings=${JSON.stringify({ agentMode: "", permissions })}`;
}

function editRules({ folder, workspace, approval }: EditAccess): { allow: string[]; deny: string[] } {
  const way = relative(workspace, folder);
  if (way.split(sep)[0] !== ".." && !isAbsolute(way)) {
    const reason = `agy cannot be denied ${workspace} while it works in ${folder}, which is inside it.`;
    throw new GravlockError("unsupported", reason, "Set TMPDIR to a folder outside the workspace.");
  }
  const unwritable =
    approval === "plan" ? ["*"] : [workspace, ...CONFIG_FOLDERS.map((name) => join(folder, name))];
  const allow = [`${approval === "plan" ? "read_file" : "write_file"}(${folder})`];
  const deny = [`read_file(${workspace})`, ...unwritable.map((path) => `write_file(${path})`)];
  (approval === "yolo" ? allow : deny).push("command(*)");
  return { allow, deny };
}

function modeFlags(edit: EditAccess | undefined, build: AgyBuild): string[] {
  if (!edit || edit.approval === "plan") return [];
  if (edit.approval === "yolo") return ["--dangerously-skip-permissions"];
  return build.offers.has("--mode") ? ["--mode=accept-edits"] : [];
}

function noticesOf(edit: EditAccess | undefined, build: AgyBuild, noSandbox: string | undefined): string[] {
  const noRules = `${nameOf(build)} takes no deny rules (1.4.10 and later do)`;
  if (!hasRules(build) && noSandbox) {
    return [
      `agy was not confined, and could have run commands or changed any file: ${noRules}. ${noSandbox}`,
    ];
  }
  if (!edit) return [];
  if (noSandbox) {
    const exposure =
      edit.approval === "yolo" ? "its commands could reach any file" : "it could write elsewhere";
    return [`Only agy's own rules kept it out of the workspace, and ${exposure}. ${noSandbox}`];
  }
  if (hasRules(build) || edit.approval === "yolo") return [];
  return [`agy's shell could not be denied, only kept inside the OS sandbox: ${noRules}.`];
}

/** agy is shown what a command is, and beside that only its own folders and what it signs in with. */
function confinementOf(access: Access, build: AgyBuild, setup: BackendSetup): Confinement {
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
