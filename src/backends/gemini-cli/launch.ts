import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import type { Launch } from "../../system/child.ts";
import { childEnvironment } from "../../system/environment.ts";
import type { Executable } from "../../system/executable.ts";
import type { BackendSetup } from "../backend.ts";
import { authMethod, cliHome } from "./installation.ts";
import type { Limits } from "./limits.ts";

/** One build of the CLI, and what it takes to run it. */
export interface Cli extends BackendSetup {
  executable: Executable;
  limits: Limits;
  /** Where it stands when it is to see no files. */
  emptyFolder: string;
}

// An empty server name would crash the CLI.
export const NO_ADD_ONS = [
  ["--extensions", "none"],
  ["--allowed-mcp-server-names", "__none__"],
] as const;

/** `tmp` must be private: after an API error the CLI leaves the prompt there, for anyone to read. */
export function launchOf(cli: Cli, args: readonly string[], tmp: string): Launch {
  const { system, settings, executable } = cli;
  const auth = authMethod(cli);
  // The first widens the workspace, and the second tells the CLI that it is already in its sandbox.
  const { GEMINI_CLI_IDE_WORKSPACE_PATH, SANDBOX, ...inherited } = childEnvironment(
    system.host,
    "provider",
    settings.passEnv,
  );
  const env = {
    ...inherited,
    ...(settings.api.key && { GEMINI_API_KEY: settings.api.key }),
    // Unless a method is named, it answers with a key from the environment but will not resume a session.
    ...(auth.name && !auth.isSaved && { GEMINI_CLI_AUTH_OVERRIDE: auth.name }),
    // Also where the user trusts the folder: trust runs the repository's hooks.
    GEMINI_CLI_TRUST_WORKSPACE: "false",
    GEMINI_CLI_NO_RELAUNCH: "true",
    GEMINI_SANDBOX: "false",
    NO_BROWSER: "true",
    TMPDIR: tmp,
    TEMP: tmp,
    TMP: tmp,
  };
  return { command: executable.command, args: [...executable.args, ...args], cwd: cli.emptyFolder, env };
}

export function policyFileIn(folder: string): string {
  // The CLI would split the path there, find no such files, and run with no policy at all.
  if (!folder.includes(",")) return join(folder, "policy.toml");
  const reason = `Gemini CLI cannot load a policy from ${folder}, because the path holds a comma.`;
  throw new GravlockError("unsupported", reason, "Set TMPDIR to a folder with no comma in its path.");
}

/** The same folder every time, since the CLI files sessions by folder and remembers each one it has seen. */
export function makeEmptyFolder({ system, settings }: BackendSetup): string {
  const parent = join(settings.folders.state, "gemini");
  try {
    mkdirSync(join(parent, "gravlock-empty"), { recursive: true, mode: 0o700 });
  } catch {
    return system.scratch("gravlock-empty").path;
  }
  pointAtOwnKey(join(cliHome(system.host), ".gemini/.env"), join(parent, ".env"));
  return realpathSync.native(join(parent, "gravlock-empty"));
}

/** Untrusted, the CLI skips its own `.env`, but it still takes a key from one above its folder. */
function pointAtOwnKey(own: string, link: string): void {
  try {
    if (existsSync(own)) symlinkSync(own, link);
  } catch {
    // The link is there already, or Windows allows none; then the CLI reports the missing key.
  }
}
