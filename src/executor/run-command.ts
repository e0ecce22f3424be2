import { existsSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { MIB } from "../core/limits.ts";
import { duration, size } from "../core/wording.ts";
import type { Launch } from "../system/child.ts";
import type { Captured } from "../system/output.ts";
import { confine } from "../workspace/confine.ts";
import type { SecretRules } from "../workspace/secrets.ts";
import type { Stage } from "../workspace/stage/index.ts";
import { isFolder } from "../workspace/stats.ts";
import { confinementOf } from "./command/confinement.ts";
import type { CommandScope } from "./command/scope.ts";
import { surroundingsOf } from "./command/surroundings.ts";

export type { CommandScope };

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

export interface CommandResult {
  /** `null` if it did not end by itself. The last line of `stderr` then says why. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  /** The start of a stream is missing. */
  truncated: boolean;
}

/** Of each stream, from its end, where a failure is explained. */
const MAX_KEPT_CHARS = 64 * 1024;
/** Redacted and then dropped, so that the cut cannot leave the unrecognisable half of a secret. */
const MARGIN_CHARS = 16 * 1024;
const MAX_PRINTED_BYTES = 64 * MIB;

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

/** Runs a launch until it ends, runs out of time, prints without end or is cancelled. */
async function supervise(
  launch: Launch,
  timeoutMs: number,
  scope: CommandScope,
  onOutput: CommandRequest["onOutput"],
): Promise<CommandResult> {
  const { system, secrets, signal } = scope;
  let printed = 0;
  const ran = await system.run(launch, {
    signal,
    timeoutMs,
    maxChars: MAX_KEPT_CHARS + MARGIN_CHARS,
    keep: "tail",
    onOutput(chunk, stream, stop) {
      onOutput?.(chunk, stream);
      printed += chunk.length;
      if (printed > MAX_PRINTED_BYTES) stop();
    },
  });
  const limit = ran.timedOut
    ? duration(timeoutMs)
    : printed > MAX_PRINTED_BYTES && `${size(MAX_PRINTED_BYTES)} of output`;
  const ending = limit ? `stopped after ${limit}` : ran.signal && `ended by ${ran.signal}`;
  const [stdout, stderr] = [await shown(ran.stdout, secrets), await shown(ran.stderr, secrets)];
  return {
    exitCode: limit ? null : ran.code,
    stdout: stdout.text,
    stderr: ending ? `${stderr.text}\n[The command was ${ending}.]`.trimStart() : stderr.text,
    timedOut: ran.timedOut,
    truncated: stdout.isCut || stderr.isCut,
  };
}

async function shown(
  { text, dropped }: Captured,
  secrets: SecretRules,
): Promise<{ text: string; isCut: boolean }> {
  // Colour codes go first: grep puts them in the middle of a secret.
  const redacted = (await secrets.redact(stripVTControlCharacters(text))).text;
  if (dropped === 0 && redacted.length <= MAX_KEPT_CHARS) return { text: redacted, isCut: false };
  const tail = redacted.slice(dropped > 0 ? MARGIN_CHARS : 0).slice(-MAX_KEPT_CHARS);
  return { text: `[Earlier output is left out.]\n${tail.replace(/^\p{Surrogate}/u, "")}`, isCut: true };
}
