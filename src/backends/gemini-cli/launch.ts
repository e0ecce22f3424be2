import type { Launch } from "../../system/child.ts";
import { childEnvironment } from "../../system/environment.ts";
import type { Executable } from "../../system/executable.ts";
import type { BackendSetup } from "../backend.ts";
import { authMethod, packagedVersion } from "./installation.ts";
import type { CliLimits } from "./limits.ts";

/** One build of the CLI, and what it takes to run it. */
export interface Cli extends BackendSetup {
  executable: Executable;
  limits: CliLimits;
  /** Where it stands. */
  folder: string;
}

export const LOOPBACK = "127.0.0.1";

/** `tmp` must be private: after an API error the CLI leaves the prompt there, for anyone to read. */
export function launchOf(cli: Cli, args: readonly string[], tmp: string): Launch {
  const { system, settings, executable } = cli;
  const auth = authMethod(cli);
  // These would widen the workspace, and tell the CLI that it is in its sandbox already.
  const { GEMINI_CLI_IDE_WORKSPACE_PATH, SANDBOX, ...inherited } = childEnvironment(
    system.host,
    "provider",
    settings.passEnv,
  );
  const direct = inherited.NO_PROXY || inherited.no_proxy;
  const env = {
    ...inherited,
    ...(settings.api.key && { GEMINI_API_KEY: settings.api.key }),
    // Unless a method is named, it answers with a key from the environment but will not resume a session.
    ...(auth.name && !auth.isSaved && { GEMINI_CLI_AUTH_OVERRIDE: auth.name }),
    // The folder is gravlock's own. The CLI never stands in a repository, whose hooks this would run.
    GEMINI_CLI_TRUST_WORKSPACE: "true",
    // Calls to the gate must not leave through the user's proxy. A star counts only when it stands alone.
    NO_PROXY: direct === "*" ? direct : [direct, LOOPBACK].filter(Boolean).join(),
    GEMINI_CLI_NO_RELAUNCH: "true",
    GEMINI_SANDBOX: "false",
    NO_BROWSER: "true",
    TMPDIR: tmp,
    TEMP: tmp,
    TMP: tmp,
  };
  return { command: executable.command, args: [...executable.args, ...args], cwd: cli.folder, env };
}

/** The version in the CLI's npm package, which saves starting it, or else the one that it prints. */
export async function versionOf(cli: Cli): Promise<string | undefined> {
  const packaged = packagedVersion(cli.executable);
  if (packaged) return packaged;
  const scratch = cli.system.scratch("gemini");
  try {
    const launch = launchOf(cli, ["--version"], scratch.path);
    const { code, stdout } = await cli.system.run(launch, { timeoutMs: cli.limits.startMs });
    return code === 0 ? /\d+\.\d+\.\d\S*/.exec(stdout.text)?.[0] : undefined;
  } finally {
    await scratch.remove();
  }
}
