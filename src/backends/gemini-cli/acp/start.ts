import { writeFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { GravlockError } from "../../../core/errors.ts";
import type { Child, Launch } from "../../../system/child.ts";
import { stopOnAbort } from "../../../system/system.ts";
import { failureOf, lastWords, SIGN_IN_STEPS, tooSlow } from "../failures.ts";
import { type Cli, launchOf, NO_ADD_ONS, policyFileIn } from "../launch.ts";
import { hasSystemPolicies, POLICY } from "../policy.ts";
import { within } from "../wait.ts";
import { AcpProcess } from "./process.ts";

const SIGN_IN_PROMPT = /authorize the application|Opening authentication page/;
const MAX_STARTUP_CHARS = 20_000;

/** Starts `gemini --acp`, which runs until `signal` aborts. */
export async function startAcp(cli: Cli, signal: AbortSignal): Promise<AcpProcess> {
  const scratch = cli.system.scratch("gemini");
  let child: Child | undefined;
  try {
    const policyFile = policyFileIn(scratch.path);
    writeFileSync(policyFile, POLICY);
    child = await cli.system.start(acpLaunch(cli, scratch.path, policyFile));
    const gone = child.exited
      .then(stopOnAbort(child, signal))
      .then(scratch.remove)
      .catch(() => {});
    const link = (await import("./connection.ts")).connect(child);
    await awaitStart(cli, child, link.greet());
    return new AcpProcess(cli, { child, link, policyFile, gone });
  } catch (error) {
    await child?.stop();
    await scratch.remove();
    throw error;
  }
}

function acpLaunch(cli: Cli, tmp: string, policyFile: string): Launch {
  const policyFlag = hasSystemPolicies(cli.system.host.platform) ? "--policy" : "--admin-policy";
  return launchOf(cli, ["--acp", policyFlag, policyFile, ...NO_ADD_ONS.flat()], tmp);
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
