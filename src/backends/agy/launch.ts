import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Child, Launch } from "../../system/child.ts";
import { findExecutable } from "../../system/executable.ts";
import type { BackendSetup } from "../backend.ts";
import { dataFolder } from "./account.ts";
import { type AgyBuild, type AgyChannel, agyEnvironment, takesMessages } from "./build.ts";
import type { Restraint } from "./restraint.ts";

/** All that is fixed when an agy process starts. */
export interface LaunchPlan {
  build: AgyBuild;
  channel: AgyChannel;
  restraint: Restraint;
  model: string | undefined;
  effort?: string;
  conversation: string | undefined;
  timeoutMs: number;
}

/** A started agy. Its private folder holds its log, and goes when it is disposed of. */
export interface AgyProcess {
  child: Child;
  cwd: string;
  files: { log: string; prompt: string; stderr: string };
  dispose(): Promise<void>;
}

// agy gives up this long before our deadline, so that it can still return what it has.
const MARGIN_SECONDS = 60;

const SHELL = "/bin/sh";

/** `prompt` is needed only for a terminal, where it cannot go through stdin. */
export async function launchAgy(plan: LaunchPlan, setup: BackendSetup, prompt = ""): Promise<AgyProcess> {
  const { system } = setup;
  const { executable } = plan.build;
  const { stage, sandbox } = plan.restraint;
  const scratch = system.scratch("agy");
  const inside = (name: string) => join(scratch.path, name);
  const files = { log: inside("log"), prompt: inside("prompt"), stderr: inside("stderr") };
  const cwd = stage ?? inside("empty");
  try {
    mkdirSync(inside("empty"));
    const args = [...executable.args, ...argumentsOf(plan, files.log, setup)];
    let launch: Launch = { command: executable.command, args, cwd, env: agyEnvironment(setup) };
    if (plan.channel === "terminal") {
      writeFileSync(files.prompt, prompt, { mode: 0o600 });
      launch = inTerminal(launch, files, system.host);
    }
    if (sandbox) {
      // The sandbox skips a path that is not there, and agy could not make it from inside.
      mkdirSync(dataFolder(system.host), { recursive: true });
      const writable = [...sandbox.confinement.writable, scratch.path];
      const { XDG_CACHE_HOME: _outOfReach, ...inherited } = launch.env;
      // Seatbelt refuses what it hides, and git stops at a refusal.
      const env = { ...inherited, TMPDIR: scratch.path, GIT_CONFIG_GLOBAL: "/dev/null" };
      launch = sandbox.tool.wrap({ ...launch, env }, { ...sandbox.confinement, writable });
    }
    const child = await system.start(launch);
    return { child, cwd, files, dispose: () => child.stop().then(scratch.remove) };
  } catch (error) {
    await scratch.remove();
    throw error;
  }
}

// Each value is joined to its flag, because agy would take a flag that followed for the value.
function argumentsOf(plan: LaunchPlan, log: string, { settings }: BackendSetup): string[] {
  const { build, channel, restraint } = plan;
  const seconds = Math.max(MARGIN_SECONDS, Math.ceil(plan.timeoutMs / 1000) - MARGIN_SECONDS);
  const values = {
    "--input-format": takesMessages(build, channel) && "stream-json",
    "--output-format": (channel === "stream-json" || channel === "json") && channel,
    "--print-timeout": settings.agy.printTimeout ?? `${seconds}s`,
    "--log-file": log,
    "--add-dir": restraint.stage,
    "--model": build.has("workingModelFlag") && plan.model,
    "--effort": plan.effort,
    "--conversation": plan.conversation,
  };
  return [
    ...Object.entries(values).flatMap(([flag, value]) =>
      value && build.offers.has(flag) ? [`${flag}=${value}`] : [],
    ),
    ...["--disable-slash-commands"].filter((flag) => build.offers.has(flag)),
    ...restraint.flags,
    ...(build.has("bareStdin") ? [] : ["--print", ""]),
  ];
}

/**
 * The same launch with a pseudo-terminal for stdout, made by script(1). The prompt comes from a file, since a
 * terminal would echo it and cut its lines, and stderr goes to one so that it stays out of the answer.
 */
function inTerminal(launch: Launch, files: { prompt: string; stderr: string }, host: Host): Launch {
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
