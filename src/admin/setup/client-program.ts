import { GravlockError } from "../../core/errors.ts";
import { duration, excerpt } from "../../core/wording.ts";
import { childEnvironment } from "../../system/environment.ts";
import type { Executable } from "../../system/executable.ts";
import type { System } from "../../system/system.ts";

const TIMEOUT_MS = 60_000;

/** How the clients find their config and their display, and whether they may call home. */
const VARIABLES = [
  ...["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_DISABLE_*", "DISABLE_*", "CODEX_HOME", "VSCODE_*"],
  ...["XDG_*", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"],
];

/** Codex quotes the faulty line of its config, which may hold a key, and warns of things that do not matter here. */
const NOISE = /^(WARNING: proceeding|[ \d]*\|)/;

export interface Scene {
  system: System;
  signal: AbortSignal;
}

/** Runs a client's own command, away from any project whose config it would mix in. Gives what it printed. */
export async function runClient(
  program: Executable,
  args: string[],
  { system, signal }: Scene,
): Promise<string> {
  const folder = system.scratch("setup");
  const env = childEnvironment(system.host, "command", VARIABLES);
  const launch = { command: program.command, args: [...program.args, ...args], cwd: folder.path, env };
  const ran = await system.run(launch, { signal, timeoutMs: TIMEOUT_MS }).finally(folder.remove);
  if (ran.code === 0) return ran.stdout.text;
  const said = `${ran.stderr.text}\n${ran.stdout.text}`.split("\n").filter((line) => !NOISE.test(line));
  const fault = ran.timedOut
    ? `took more than ${duration(TIMEOUT_MS)}.`
    : `failed:\n${excerpt(said.join("\n"))}`;
  throw new GravlockError(
    "invalid_settings",
    `${program.path} ${fault}`,
    "Put that right, and run setup again.",
  );
}
