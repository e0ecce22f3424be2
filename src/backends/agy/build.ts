import { join } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { duration, excerpt } from "../../core/wording.ts";
import { childEnvironment } from "../../system/environment.ts";
import { type Executable, findExecutable } from "../../system/executable.ts";
import type { Finished, ProgramOptions } from "../../system/system.ts";
import type { BackendSetup } from "../backend.ts";

/** One agy binary, and what it can do. */
export interface AgyBuild {
  executable: Executable;
  version: string | undefined;
  /** The flags and subcommands in its help. */
  offers: ReadonlySet<string>;
  formats: readonly (typeof FORMATS)[number][];
  has(trait: keyof typeof SINCE): boolean;
}

/** How an answer comes back. `terminal` is plain text, for builds that print none into a pipe. */
export type AgyChannel = "stream-json" | "json" | "text" | "terminal";

const FORMATS = ["stream-json", "json"] as const;

/** What the help does not show, by the version that brought it. */
const SINCE = {
  /** Before, a resumed run printed every earlier answer again. */
  printsOnlyThisTurn: "1.0.9",
  /** Before, stdin was read only beside an empty `--print`. Since, only without one. */
  bareStdin: "1.1.1",
  /** Before, a server's error went only to the log, and the exit code was 0. */
  reportsErrors: "1.1.1",
  parallelRuns: "1.1.8",
  /** Before, `--model` hung or was ignored. */
  workingModelFlag: "1.1.10",
  cloudSignIn: "1.1.10",
  apiKeySignIn: "1.1.13",
  /** Before, text outside ASCII was garbled in deltas. */
  soundDeltas: "1.1.15",
};

/** The least that a build can be, going by its flags, when it will not tell its version. Newest first. */
const FLAG_VERSIONS = {
  "--settings": "1.4.10",
  "--input-format": "1.1.15",
  "--output-format": "1.1.8",
  "--agent": "1.1.1",
};

const INSTALL =
  "Install it from https://antigravity.google/cli (or `brew install --cask antigravity-cli`, `winget install Google.AntigravityCLI`), " +
  'then set GEMINI_API_KEY and put "modelProvider": "gemini" in ~/.gemini/antigravity-cli/settings.json. If it is installed, set AGY_CLI_PATH to it.';

export function locateAgy({ system: { host }, settings }: BackendSetup): Executable {
  const local = host.env.LOCALAPPDATA;
  const folders = local ? [join(local, "agy", "bin"), join(local, "Antigravity")] : [];
  const override = settings.agy.path;
  const executable = findExecutable("agy", host, { override, folders });
  if (executable) return executable;
  const reason = override
    ? `Could not find the "agy" executable. AGY_CLI_PATH (or agyPath in config.json) names ${override}.`
    : 'Could not find the "agy" executable. It is not on PATH or in the usual install folders.';
  throw new GravlockError("not_installed", reason, INSTALL);
}

export async function probeBuild(
  executable: Executable,
  setup: BackendSetup,
  timeoutMs: number,
): Promise<AgyBuild> {
  const [help, told] = await Promise.all([
    query(executable, "--help", setup, { timeoutMs }),
    query(executable, "--version", setup, { timeoutMs }),
  ]);
  const usage = `${help.stdout.text}\n${help.stderr.text}`;
  const offers = new Set(usage.match(/(?<=^[ \t]{1,8}(?:-\w, )?)[-\w]+/gm));
  // Without its help there is no telling whether it takes deny rules, and a guess could leave it unconfined.
  if (help.timedOut || told.timedOut || !(offers.has("--print") || offers.has("-p"))) {
    const fault =
      help.timedOut || told.timedOut
        ? `did not answer --help and --version within ${duration(timeoutMs)}.`
        : `did not print agy's help. It said:\n${excerpt(usage) || "nothing"}`;
    const remedy = "Try again. If it goes on, run `agy --help` yourself, or install agy again.";
    throw new GravlockError("backend_failed", `${executable.path} ${fault}`, remedy);
  }
  const version = told.code === 0 ? /\b\d{1,4}\.\d{1,4}\.\d{1,6}/.exec(told.stdout.text)?.[0] : undefined;
  const atLeast = version ?? Object.entries(FLAG_VERSIONS).find(([flag]) => offers.has(flag))?.[1] ?? "1.0.0";
  return {
    executable,
    version,
    offers,
    formats: formatsIn(usage),
    has: (trait) => rank(atLeast) >= rank(SINCE[trait]),
  };
}

/** Asks agy something that takes no prompt, away from any repository whose hooks it would load. */
export async function query(
  { command, args }: Executable,
  argument: string,
  setup: BackendSetup,
  limits: Pick<ProgramOptions, "timeoutMs" | "signal">,
): Promise<Finished> {
  const folder = setup.system.scratch("agy");
  const launch = { command, args: [...args, argument], cwd: folder.path, env: agyEnvironment(setup) };
  return setup.system.run(launch, limits).finally(folder.remove);
}

export function agyEnvironment({ system, settings }: BackendSetup): Record<string, string> {
  return {
    ...childEnvironment(system.host, "provider", settings.passEnv),
    ...(settings.api.key && { GEMINI_API_KEY: settings.api.key }),
    // An update replaces the binary in place, under a run that has already probed it.
    AGY_CLI_DISABLE_AUTO_UPDATE: "true",
  };
}

export function nameOf({ version }: AgyBuild): string {
  return version ? `agy ${version}` : "This agy";
}

/** The channels of a build, best first. */
export function channelsOf(build: AgyBuild, { system, settings }: BackendSetup): AgyChannel[] {
  const hasTerminal = settings.agy.pty && system.host.platform !== "win32";
  return [...build.formats, "text", ...(hasTerminal ? (["terminal"] as const) : [])];
}

/** Whether one process takes several messages. */
export function takesMessages(build: AgyBuild, channel: AgyChannel | undefined): boolean {
  return channel === "stream-json" && build.offers.has("--input-format");
}

/** Both came with the flag, so help that names neither means both. */
function formatsIn(usage: string): AgyBuild["formats"] {
  const words = /^[ \t]+--output-format.*/m.exec(usage)?.[0].split(/[^\w-]+/);
  if (!words) return [];
  const named = FORMATS.filter((format) => words.includes(format));
  return named.length > 0 ? named : FORMATS;
}

function rank(version: string): number {
  return version.split(".").reduce((sum, part) => sum * 1_000_000 + Number(part), 0);
}
