import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { size } from "../../core/wording.ts";
import type { Backend, BackendSetup, Installation, Reply, Turn } from "../backend.ts";
import { byDeadline } from "../deadline.ts";
import { Answer } from "./answer.ts";
import { Build } from "./build.ts";
import { SIGN_IN_STEPS } from "./failures.ts";
import { locate, signInOf } from "./installation.ts";
import { makeEmptyFolder } from "./launch.ts";
import { LIMITS, type Limits, MESSAGE_LIMITS } from "./limits.ts";
import { hasSystemPolicies, SHELL_TOOL, toolsFor } from "./policy.ts";

export function createGeminiBackend(setup: BackendSetup, limits: Limits = LIMITS): Backend {
  const builds: Build[] = [];
  let running = 0;

  /** The CLI updates itself in place, and what we learned of the old build then no longer holds. */
  function currentBuild(): Build {
    const executable = locate(setup);
    const known = builds.at(-1);
    if (known?.cli.executable.fingerprint === executable.fingerprint) return known;
    void known?.pool.retire();
    const build = new Build({ ...setup, executable, limits, emptyFolder: makeEmptyFolder(setup) });
    builds.push(build);
    return build;
  }

  async function inspect(): Promise<Installation> {
    const signIn = signInOf(setup);
    try {
      const build = currentBuild();
      const version = await build.version();
      const problem = new GravlockError("signed_out", "Gemini CLI is not signed in.", SIGN_IN_STEPS);
      return {
        location: build.cli.executable.path,
        version,
        signIn,
        problem: signIn === "none" ? problem : undefined,
      };
    } catch (error) {
      return { location: undefined, version: undefined, signIn, problem: toGravlockError(error) };
    }
  }

  async function run(turn: Turn): Promise<Reply> {
    turn.signal.throwIfAborted();
    refuseOversized(turn);
    const build = currentBuild();
    const answer = new Answer(turn, limits.answerChars);
    answer.notices.push(...unkeptGuarantees(turn, setup));
    running++;
    try {
      return await (await build.channel(turn.signal)).run(turn, answer);
    } catch (error) {
      const failure = toGravlockError(turn.signal.aborted ? turn.signal.reason : error);
      throw answer.text ? failure.with({ partialText: answer.text }) : failure;
    } finally {
      if (--running === 0 && !setup.keepWarm) await build.pool.retire();
    }
  }

  /** Finding out what the CLI can do means starting it, which can hang as a turn can. */
  function inTime<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    return byDeadline("gemini", setup.settings.timeoutMs, work, signal);
  }

  return {
    name: "gemini",
    inspect,
    run,
    async capabilities(signal) {
      const { capabilities } = await inTime((limit) => currentBuild().channel(limit), signal);
      return { ...capabilities, choosesModel: true, defaultModel: undefined, continuesConversations: true };
    },
    models: (signal) => inTime(async (limit) => (await currentBuild().channel(limit)).models(limit), signal),
    async close() {
      await Promise.all(builds.splice(0).map((build) => build.pool.close()));
    },
  };
}

function refuseOversized({ text }: Turn): void {
  const [bytes, most] = [Buffer.byteLength(text), MESSAGE_LIMITS.maxTextBytes];
  if (bytes <= most) return;
  const reason = `The message is ${size(bytes)}, and Gemini CLI takes at most ${size(most)}.`;
  throw new GravlockError("too_large", reason, "Attach less.");
}

function unkeptGuarantees({ access }: Turn, { system }: BackendSetup): string[] {
  const notices: string[] = [];
  if (access.kind === "edit" && toolsFor(access).includes(SHELL_TOOL)) {
    notices.push(
      "In yolo mode Gemini CLI runs shell commands itself, outside gravlock's policy and sandbox.",
    );
  }
  if (hasSystemPolicies(system.host.platform)) {
    notices.push("This machine has system policies for Gemini CLI, and they outrank gravlock's.");
  }
  return notices;
}
