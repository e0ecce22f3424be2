import { readdirSync } from "node:fs";
import type { Host } from "../../core/host.ts";
import type { Launch } from "../../system/child.ts";
import { findExecutable } from "../../system/executable.ts";
import type { Turn } from "../backend.ts";

export const NO_SANDBOX = "Gemini CLI's sandbox could not be used, so the model could read but not run code.";

/** Whether the CLI has something to build its sandbox with. Only starting it shows that it works. */
export function hasSandbox(host: Host): boolean {
  const chosen = host.env.GEMINI_SANDBOX?.trim() ?? "";
  if (/^(0|false)$/i.test(chosen)) return false;
  if (!/^(1|true|)$/i.test(chosen) || host.platform === "darwin") return true;
  return ["docker", "podman"].some((engine) => findExecutable(engine, host));
}

/** The variable does what `--sandbox` does, except that the flag would discard the user's choice of engine. */
export function inSandbox(launch: Launch, stage: string, policyFile: string, host: Host): Launch {
  const sandbox = {
    GEMINI_SANDBOX: host.env.GEMINI_SANDBOX?.trim() || "true",
    SANDBOX_MOUNTS: `${policyFile}:${policyFile}:ro`,
    // A container inherits none of our variables.
    SANDBOX_ENV: "GEMINI_CLI_TRUST_WORKSPACE=false,NO_BROWSER=true",
  };
  return { ...launch, cwd: stage, env: { ...launch.env, ...sandbox } };
}

/** The CLI prints nothing as it goes in, but it does make a folder for the sandbox in its temp folder. */
export function isEnteringSandbox(tmp: string): boolean {
  return readdirSync(tmp).some((name) => name.startsWith("gemini-sandbox-"));
}

export function readOnly(turn: Turn): Turn {
  return turn.access.kind === "run-code" ? { ...turn, access: { ...turn.access, kind: "read" } } : turn;
}
