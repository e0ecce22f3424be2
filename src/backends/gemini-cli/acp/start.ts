import { writeFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { GravlockError } from "../../../core/errors.ts";
import type { Child, Launch } from "../../../system/child.ts";
import { stopOnAbort } from "../../../system/system.ts";
import { failureOf, lastWords, SIGN_IN_STEPS, tooSlow } from "../failures.ts";
import { type Cli, launchOf, NO_ADD_ONS, policyFileIn } from "../launch.ts";
import { hasSystemPolicies, policyText } from "../policy.ts";
import { inSandbox, isEnteringSandbox } from "../sandbox.ts";
import { within } from "../wait.ts";
import type { Link } from "./connection.ts";
import { AcpProcess } from "./process.ts";

const SIGN_IN_PROMPT = /authorize the application|Opening authentication page/;
const MAX_STARTUP_CHARS = 20_000;
const SANDBOX_POLL_MS = 500;

/** Starts `gemini --acp`, which runs until `signal` aborts. With a `stage`, it runs there in its own sandbox. */
export async function startAcp(cli: Cli, signal: AbortSignal, stage?: string): Promise<AcpProcess> {
  const scratch = cli.system.scratch("gemini");
  let child: Child | undefined;
  try {
    const policyFile = policyFileIn(scratch.path);
    writeFileSync(policyFile, policyText([], "ask_user"));
    child = await cli.system.start(acpLaunch(cli, scratch.path, policyFile, stage));
    const gone = child.exited
      .then(stopOnAbort(child, signal))
      .then(scratch.remove)
      .catch(() => {});
    const link = (await import("./connection.ts")).connect(child);
    await awaitStart(cli, child, stage ? greetInSandbox(link, scratch.path) : link.greet());
    return new AcpProcess(cli, { child, link, policyFile, gone });
  } catch (error) {
    await child?.stop();
    await scratch.remove();
    throw error;
  }
}

function acpLaunch(cli: Cli, tmp: string, policyFile: string, stage: string | undefined): Launch {
  const policyFlag = hasSystemPolicies(cli.system.host.platform) ? "--policy" : "--admin-policy";
  const launch = launchOf(cli, ["--acp", policyFlag, policyFile, ...NO_ADD_ONS.flat()], tmp);
  return stage ? inSandbox(launch, stage, policyFile, cli.system.host) : launch;
}

/** The process that sets the sandbox up takes early input for a prompt, and swallows more until it hands over. */
async function greetInSandbox({ connection, greet }: Link, tmp: string): Promise<void> {
  const pause = () => sleep(SANDBOX_POLL_MS, false, { signal: connection.signal });
  while (!isEnteringSandbox(tmp)) await pause();
  while (!(await Promise.race([greet().then(() => true), pause()])));
}

/** Waits for the greeting to be answered, or for the reason why it never will be. */
async function awaitStart({ limits, system }: Cli, child: Child, greeted: Promise<void>): Promise<void> {
  const [stdout, stderr] = [watch(child.stdout), watch(child.stderr)];
  const died = child.exited.then((exit) => {
    throw failureOf(lastWords(stderr.text()), undefined, system.host.now(), exit);
  });
  const asked = stdout.shows(SIGN_IN_PROMPT).then(() => {
    throw new GravlockError("signed_out", "Gemini CLI is waiting for a sign-in.", SIGN_IN_STEPS);
  });
  const started = Promise.race([greeted.catch(() => child.stop().then(() => died)), died, asked]);
  try {
    await within(limits.startMs, started, () => Promise.reject(tooSlow("start", limits.startMs)));
  } finally {
    stdout.end();
    stderr.end();
  }
}

/** Keeps the end of what a stream says during start-up. Afterwards the stream is only drained. */
function watch(stream: Readable) {
  const decoder = new TextDecoder();
  let text = "";
  let check = () => {};
  const keep = (chunk: Buffer) => {
    text = (text + decoder.decode(chunk, { stream: true })).slice(-MAX_STARTUP_CHARS);
    check();
  };
  stream.on("data", keep);
  return {
    text: () => text,
    shows: (pattern: RegExp) =>
      new Promise<void>((resolve) => {
        check = () => pattern.test(text) && resolve();
      }),
    end: () => stream.off("data", keep).resume(),
  };
}
