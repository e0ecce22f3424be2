import { messageOf } from "../core/errors.ts";
import { excerpt } from "../core/wording.ts";
import type { Launch } from "./child.ts";
import { findExecutable } from "./executable.ts";
import { bubblewrapArguments } from "./sandbox/bubblewrap.ts";
import type { Confinement, Mount } from "./sandbox/layers.ts";
import { seatbeltArguments } from "./sandbox/seatbelt.ts";
import type { System } from "./system.ts";

export type { Confinement, Mount };

export interface Sandbox {
  name: string;
  /** Whether it can show a folder at another path. */
  canMount: boolean;
  /** The same launch, confined. Paths are looked at now, so wrap just before starting. */
  wrap(launch: Launch, confinement: Confinement): Launch;
}

interface SandboxKind {
  name: string;
  program: string;
  canMount: boolean;
  arguments(confinement: Confinement, cwd: string): string[];
  ifMissing: string;
  ifBroken: string;
}

const KINDS: Partial<Record<NodeJS.Platform, SandboxKind>> = {
  linux: {
    name: "bubblewrap",
    program: "bwrap",
    canMount: true,
    arguments: bubblewrapArguments,
    ifMissing: "Install the bubblewrap package with apt, dnf or pacman.",
    ifBroken: [
      "It needs user namespaces. In a container, allow them in its security options. On Ubuntu 24.04, run:",
      "  sudo apt install apparmor-profiles",
      "  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/",
      "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict",
    ].join("\n"),
  },
  darwin: {
    name: "Seatbelt",
    program: "sandbox-exec",
    canMount: false,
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
    canMount: kind.canMount,
    wrap(launch, confinement) {
      const { command, args, env } = withLoaderVariablesInside(launch);
      const own = kind.arguments(confinement, launch.cwd);
      return { ...launch, command: program.path, args: [...own, "--", command, ...args], env };
    },
  };
  const fault = await faultOf(sandbox, system);
  return fault ? { unavailable: `${kind.name} does not start here (${fault}). ${kind.ifBroken}` } : sandbox;
}

/** The sandbox's own program starts unconfined, and must not load a library that a command has written. */
function withLoaderVariablesInside(launch: Launch): Launch {
  const isLoader = ([name]: [string, string]) => /^(DY)?LD_/.test(name);
  const variables = Object.entries(launch.env);
  const inside = variables.filter(isLoader).map((pair) => pair.join("="));
  if (inside.length === 0) return launch;
  const env = Object.fromEntries(variables.filter((pair) => !isLoader(pair)));
  return { ...launch, command: "/usr/bin/env", args: [...inside, launch.command, ...launch.args], env };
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
