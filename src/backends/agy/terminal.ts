import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Launch } from "../../system/child.ts";
import { findExecutable } from "../../system/executable.ts";

const SHELL = "/bin/sh";

/**
 * The same launch with a pseudo-terminal for stdout, made by script(1). The prompt comes from a file, since a
 * terminal would echo it and cut its lines, and stderr goes to one so that it stays out of the answer.
 */
export function inTerminal(launch: Launch, files: { prompt: string; stderr: string }, host: Host): Launch {
  const script = findExecutable("script", host)?.path;
  if (!script) {
    const reason = "AGY_MCP_PTY asks for a pseudo-terminal, but the `script` program is not installed.";
    throw new GravlockError("not_installed", reason, "Install util-linux's script, or unset AGY_MCP_PTY.");
  }
  const agy = `exec ${quoted([launch.command, ...launch.args])} <${quoted([files.prompt])} 2>${quoted([files.stderr])}`;
  const words =
    host.platform === "linux" ? ["-qec", agy, "/dev/null"] : ["-q", "/dev/null", SHELL, "-c", agy];
  // BSD's script refuses a socket for stdin, which is what Node's pipes are.
  const args = ["-c", 'exec "$@" </dev/null', "sh", script, ...words];
  return { ...launch, command: SHELL, args, env: { ...launch.env, SHELL } };
}

function quoted(words: readonly string[]): string {
  return words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(" ");
}
