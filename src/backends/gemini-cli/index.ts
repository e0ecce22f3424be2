import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { size } from "../../core/wording.ts";
import type { Backend, BackendSetup, Installation, Reply, Turn } from "../backend.ts";
import { byDeadline } from "../deadline.ts";
import { Answer } from "./answer.ts";
import { Build } from "./build.ts";
import type { Channel } from "./channel.ts";
import { SIGN_IN_STEPS } from "./failures.ts";
import { furnish, makeFolder } from "./folder.ts";
import { locate, signInOf } from "./installation.ts";
import { LIMITS, type Limits, MESSAGE_LIMITS } from "./limits.ts";
import { hasSystemPolicies } from "./policy.ts";

const OUTRANKED = "This machine has system policies for Gemini CLI, and they outrank gravlock's.";

export function createGeminiBackend(setup: BackendSetup, limits: Limits = LIMITS): Backend {
  const builds: Build[] = [];
  let running = 0;

  /** The CLI updates itself in place, and what we learned of the old build then no longer holds. */
  function currentBuild(): Build {
    const executable = locate(setup);
    const known = builds.at(-1);
    if (known?.cli.executable.fingerprint === executable.fingerprint) return known;
    void known?.pool.retire();
    const build = new Build({ ...setup, executable, limits, folder: makeFolder(setup) });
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
    if (hasSystemPolicies(setup.system.host.platform)) answer.notices.push(OUTRANKED);
    running++;
    try {
      furnish(build.cli.folder, setup.system.host);
      return await runWithTools(await build.channel(turn.signal), turn, answer);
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
      return {
        ...capabilities,
        runsCode: capabilities.readsWorkspace,
        choosesModel: true,
        defaultModel: undefined,
        continuesConversations: true,
      };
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

async function runWithTools(channel: Channel, turn: Turn, answer: Answer): Promise<Reply> {
  const { access } = turn;
  if (access.kind === "none" || !channel.capabilities.readsWorkspace)
    return channel.run(turn, answer, undefined);
  const fault = new AbortController();
  const { serveGate } = await import("./gate-server.ts");
  const gate = await serveGate(access.tools, (error) => fault.abort(error));
  const signal = AbortSignal.any([turn.signal, fault.signal]);
  const reply = await channel.run({ ...turn, signal }, answer, gate).finally(gate.close);
  fault.signal.throwIfAborted();
  if (gate.wasReached()) return reply;
  const reason = "Gemini CLI did not connect to gravlock's tools, so the model saw only the message.";
  if (access.kind !== "edit") return { ...reply, notices: [...reply.notices, reason] };
  const remedy = "Check that MCP servers are not turned off for Gemini CLI, or choose another backend.";
  throw new GravlockError("unsupported", reason, remedy);
}
