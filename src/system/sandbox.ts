import { messageOf } from "../core/errors.ts";
import { excerpt } from "../core/wording.ts";
import type { Launch } from "./child.ts";
import { findExecutable } from "./executable.ts";
import { bubblewrapArguments } from "./sandbox/bubblewrap.ts";
import type { Confinement } from "./sandbox/layers.ts";
import { seatbeltArguments } from "./sandbox/seatbelt.ts";
import type { System } from "./system.ts";

export type { Confinement };

export interface Sandbox {
  name: string;
  /** The same launch, confined. Paths are looked at now, so wrap just before starting. */
  wrap(launch: Launch, confinement: Confinement): Launch;
}

interface Kind {
  name: string;
  program: string;
  arguments(confinement: Confinement, cwd: string): string[];
  ifMissing: string;
  ifBroken: string;
}

const KINDS: Partial<Record<NodeJS.Platform, Kind>> = {
  linux: {
    name: "bubblewrap",
    program: "bwrap",
    arguments: bubblewrapArguments,
    ifMissing: "Install the bubblewrap package with apt, dnf or pacman.",
    ifBroken:
      "It needs user namespaces: on Ubuntu give bwrap an AppArmor profile that allows them, and in a container allow them in its security options.",
  },
  darwin: {
    name: "Seatbelt",
    program: "sandbox-exec",
    arguments: seatbeltArguments,
    ifMissing: "It comes with macOS as /usr/bin/sandbox-exec; restore that file.",
    ifBroken: "It cannot start inside another sandbox, so run gravlock outside that one.",
  },
};

const PROBE_TIMEOUT_MS = 10_000;

/** Finds this platform's sandbox and starts it once, since one that is installed is often forbidden to run. */
export async function probeSandbox(system: System): Promise<Sandbox | { unavailable: string }> {
  const { host } = system;
  const kind = KINDS[host.platform];
  if (!kind) {
    return { unavailable: "gravlock has a sandbox on Linux and macOS only. On Windows, run it in WSL 2." };
  }
  const program = findExecutable(kind.program, host);
  if (!program) return { unavailable: `${kind.name} is not installed. ${kind.ifMissing}` };
  const sandbox: Sandbox = {
    name: kind.name,
    wrap: (launch, confinement) => ({
      ...launch,
      command: program.path,
      args: [...kind.arguments(confinement, launch.cwd), "--", launch.command, ...launch.args],
    }),
  };
  const fault = await faultOf(sandbox, system);
  return fault ? { unavailable: `${kind.name} does not start here (${fault}). ${kind.ifBroken}` } : sandbox;
}

async function faultOf(sandbox: Sandbox, system: System): Promise<string | undefined> {
  const launch = { command: "/bin/sh", args: ["-c", "exit 0"], cwd: "/", env: {} };
  const confinement = { writable: [], readable: [], hidden: [], network: false };
  try {
    const ran = await system.run(sandbox.wrap(launch, confinement), { timeoutMs: PROBE_TIMEOUT_MS });
    if (ran.code === 0) return undefined;
    return ran.timedOut ? "it hangs" : excerpt(ran.stderr.text) || `it ended with ${ran.code ?? ran.signal}`;
  } catch (error) {
    return messageOf(error);
  }
}
