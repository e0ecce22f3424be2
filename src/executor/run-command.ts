import { existsSync } from "node:fs";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { size } from "../core/wording.ts";
import type { Launch } from "../system/child.ts";
import { confine } from "../workspace/confine.ts";
import type { Stage } from "../workspace/stage/index.ts";
import { isFolder } from "../workspace/stats.ts";
import { confinementOf } from "./command/confinement.ts";
import type { CommandScope } from "./command/scope.ts";
import { type CommandResult, supervise } from "./command/supervise.ts";
import { surroundingsOf } from "./command/surroundings.ts";

export type { CommandResult, CommandScope };

export interface CommandRequest {
  command: string;
  cwd?: string;
  timeoutMs?: number;
  /** Given the variables that the command would have, more to set. */
  moreEnv?(env: Readonly<Record<string, string>>): Record<string, string>;
  /** Hears all that it prints, unredacted, as it comes. */
  onOutput?(chunk: Buffer, stream: "stdout" | "stderr"): void;
}

const DEFAULT_TIMEOUT_MS = 2 * 60_000;
const MAX_TIMEOUT_MS = 60 * 60_000;
// Linux takes no single argument over 128 KiB.
const MAX_COMMAND_BYTES = 100 * 1024;

// cmd.exe does not undo the quoting that arguments get on Windows. Node's `shell` option hands it the line as it is.
const THROUGH_CMD =
  'process.exit(require("child_process").spawnSync(process.argv[1], { shell: true, stdio: "inherit", windowsHide: true }).status ?? 1)';

/** Runs a command on a stage. The scope's own `writable` and `readable` are added to the stage's. */
export function runOnStage(
  stage: Stage,
  request: CommandRequest,
  scope: Omit<CommandScope, "root">,
): Promise<CommandResult> {
  return stage.withRepository(() => runCommand(request, { ...scope, root: stage.path }, stage));
}

/** Runs a shell command to its end. A non-zero exit, a missing program and a timeout are results, not errors. */
export async function runCommand(
  request: CommandRequest,
  scope: CommandScope,
  stage?: Stage,
): Promise<CommandResult> {
  const { command, cwd = ".", timeoutMs = DEFAULT_TIMEOUT_MS } = request;
  const { root, system, sandbox } = scope;
  requireRunnable(command);
  const folder = workingFolder(root, cwd);
  const temp = system.scratch("command");
  try {
    const surroundings = surroundingsOf(scope, stage, temp.path);
    const { env } = surroundings;
    const bare: Launch = {
      ...shellOf(command, system.host),
      cwd: folder,
      env: { ...env, ...request.moreEnv?.(env) },
    };
    const launch = sandbox ? sandbox.wrap(bare, await confinementOf(scope, stage, surroundings)) : bare;
    return await supervise(launch, Math.min(timeoutMs, MAX_TIMEOUT_MS), scope, request.onOutput);
  } catch (error) {
    throw toGravlockError(error);
  } finally {
    await temp.remove();
  }
}

function requireRunnable(command: string): void {
  if (command.trim() === "" || command.includes("\0")) {
    throw new GravlockError(
      "invalid_arguments",
      "The command is empty or holds a NUL.",
      "Give a line for the shell.",
    );
  }
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    const reason = `The command is longer than ${size(MAX_COMMAND_BYTES)}.`;
    throw new GravlockError("too_large", reason, "Write it to a script and run that.");
  }
}

function workingFolder(root: string, cwd: string): string {
  const { absolute, relative } = confine(root, cwd);
  if (isFolder(absolute)) return absolute;
  throw new GravlockError("not_found", `${relative} is not a folder.`, "Run the command in one that exists.");
}

function shellOf(command: string, { platform }: Host): Pick<Launch, "command" | "args"> {
  if (platform === "win32") return { command: process.execPath, args: ["-e", THROUGH_CMD, "--", command] };
  // Models write for bash. Given a socket for stdin, as our children are, it would read ~/.bashrc.
  if (existsSync("/bin/bash")) return { command: "/bin/bash", args: ["--norc", "-c", "--", command] };
  return { command: "/bin/sh", args: ["-c", "--", command] };
}
