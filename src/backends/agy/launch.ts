import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Child, Launch } from "../../system/child.ts";
import type { BackendSetup } from "../backend.ts";
import { dataFolder } from "./account.ts";
import { agyEnvironment, type Build } from "./build.ts";
import { type Channel, isJson, takesMessages } from "./channels.ts";
import type { Restraint } from "./restraint.ts";
import { inTerminal } from "./terminal.ts";

/** All that is fixed when an agy process starts. */
export interface Plan {
  build: Build;
  channel: Channel;
  restraint: Restraint;
  model: string | undefined;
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

/** `prepare` runs just before the start, to put files in place. */
export async function launchAgy(
  plan: Plan,
  setup: BackendSetup,
  prepare?: (files: AgyProcess["files"]) => void,
): Promise<AgyProcess> {
  const { system } = setup;
  const { executable } = plan.build;
  const { stage, sandbox } = plan.restraint;
  const scratch = system.scratch("agy");
  const inside = (name: string) => join(scratch.path, name);
  const files = { log: inside("log"), prompt: inside("prompt"), stderr: inside("stderr") };
  const cwd = stage ?? inside("empty");
  try {
    mkdirSync(inside("empty"));
    prepare?.(files);
    const args = [...executable.args, ...argumentsOf(plan, files.log, setup)];
    let launch: Launch = { command: executable.command, args, cwd, env: agyEnvironment(setup) };
    if (plan.channel === "terminal") launch = inTerminal(launch, files, system.host);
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
function argumentsOf(plan: Plan, log: string, { settings }: BackendSetup): string[] {
  const { build, channel, restraint } = plan;
  const seconds = Math.max(MARGIN_SECONDS, Math.ceil(plan.timeoutMs / 1000) - MARGIN_SECONDS);
  const values = {
    "--input-format": takesMessages(build, channel) && "stream-json",
    "--output-format": isJson(channel) && channel,
    "--print-timeout": settings.agy.printTimeout ?? `${seconds}s`,
    "--log-file": log,
    "--add-dir": restraint.stage,
    "--model": build.has("workingModelFlag") && plan.model,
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
