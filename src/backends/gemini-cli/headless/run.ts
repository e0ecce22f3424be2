import { randomUUID } from "node:crypto";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { GravlockError } from "../../../core/errors.ts";
import { parseGeminiEvent } from "../../../formats/gemini-events.ts";
import type { Child } from "../../../system/child.ts";
import { readLines } from "../../../system/output.ts";
import { stopOnAbort } from "../../../system/system.ts";
import type { Reply } from "../../backend.ts";
import { prefaceFor } from "../conversation.ts";
import { failureOf } from "../failures.ts";
import { GATE_VARIABLE } from "../folder.ts";
import { type Cli, launchOf, NO_ADD_ONS, policyFileIn } from "../launch.ts";
import { MAX_LINE_CHARS } from "../limits.ts";
import { POLICY } from "../policy.ts";
import { Events, type Run } from "./events.ts";
import { follow } from "./follow.ts";
import { judge } from "./judge.ts";

const ATTEMPT = /^Attempt (\d+) failed(?: with status (\d+))?/;
const MAX_STDERR_CHARS = 8_000;

/** Runs one turn in a process of its own. */
export async function runHeadless(cli: Cli, flags: ReadonlySet<string>, run: Run): Promise<Reply> {
  const { turn, answer, gate } = run;
  const scratch = cli.system.scratch("gemini");
  // Into a pipe, the CLI exits before it has written a long answer out.
  const output = await open(join(scratch.path, "events.jsonl"), "a+");
  let child: Child | undefined;
  let forget = () => {};
  try {
    const policyFile = policyFileIn(scratch.path);
    await writeFile(policyFile, POLICY);
    const launch = launchOf(cli, argumentsOf(flags, run, policyFile), scratch.path);
    turn.signal.throwIfAborted();
    const env = { ...launch.env, [GATE_VARIABLE]: gate ?? "" };
    child = await cli.system.start({ ...launch, env, stdoutFd: output.fd });
    forget = stopOnAbort(child, turn.signal);
    child.stdin.end((prefaceFor(turn.text) ?? "") + turn.text);

    const stderr = watchRetries(cli, child, run);
    const events = new Events(run, cli.folder);
    for await (const line of readLines(follow(output, child.exited), MAX_LINE_CHARS)) {
      const event = parseGeminiEvent(line.text);
      if (event) await events.take(event);
      if (answer.isFull) return answer.finish({ agentStatus: "cancelled" });
    }
    turn.signal.throwIfAborted();
    const { text, failure } = await stderr;
    if (failure) throw failure;
    return await judge(cli, run, { events, stderr: text, exit: await child.exited });
  } finally {
    forget();
    await child?.stop();
    await output.close();
    await scratch.remove();
  }
}

function argumentsOf(flags: ReadonlySet<string>, run: Run, policyFile: string): string[] {
  const { turn, policyFlag, resumed } = run;
  const optional = [...NO_ADD_ONS, ...(resumed ? [] : [["--session-id", randomUUID()]])];
  return [
    ...["--output-format", "stream-json"],
    ...optional.filter(([flag = ""]) => flags.has(flag)).flat(),
    ...(policyFlag ? [policyFlag, policyFile] : []),
    ...(resumed ? ["--resume", resumed] : []),
    ...(turn.model ? [`--model=${turn.model}`] : []),
  ];
}

/** Reads stderr, which is the only place where retries show, and ends the CLI when it has had enough. */
async function watchRetries(cli: Cli, child: Child, { answer }: Run) {
  let text = "";
  let failure: GravlockError | undefined;
  for await (const line of readLines(child.stderr, MAX_STDERR_CHARS)) {
    text = `${text}${line.text}\n`.slice(-MAX_STDERR_CHARS);
    const [, attempt, status] = ATTEMPT.exec(line.text) ?? [];
    if (attempt === undefined) continue;
    if (Number(attempt) <= cli.limits.retries) {
      answer.status("Trying again");
      continue;
    }
    failure ??= failureOf(line.text, status ? Number(status) : undefined, cli.system.host.now());
    void child.stop();
  }
  return { text, failure };
}
