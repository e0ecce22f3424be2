import { GravlockError, messageOf } from "../../core/errors.ts";
import type { Launch } from "../../system/child.ts";
import { childEnvironment } from "../../system/environment.ts";
import type { System } from "../../system/system.ts";

/** How to run the bundled ripgrep in `root`. It is handed each file by name, so its own ignore rules play no part. */
export async function ripgrepLaunch(system: System, root: string, args: readonly string[]): Promise<Launch> {
  const env = childEnvironment(system.host, "command");
  return { command: await ripgrepPath(), args: ["--no-config", "--no-ignore", ...args], cwd: root, env };
}

async function ripgrepPath(): Promise<string> {
  try {
    return (await import("@vscode/ripgrep")).rgPath;
  } catch (cause) {
    const reason = `The bundled ripgrep is missing: ${messageOf(cause)}`;
    throw new GravlockError("not_installed", reason, "Install gravlock again, with optional dependencies.", {
      cause,
    });
  }
}
