import { readFile } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { MAX_ANSWER_CHARS } from "../../core/limits.ts";
import { type AgyEvent, readAgyStream } from "../../formats/agy-stream.ts";
import type { Child, Exit } from "../../system/child.ts";
import { decoded, readLines } from "../../system/output.ts";
import { stopOnAbort } from "../../system/system.ts";
import type { Turn } from "../backend.ts";
import { takesMessages } from "./build.ts";
import type { AgyProcess, LaunchPlan } from "./launch.ts";
import { AgyOutput, isGoodResult } from "./output.ts";

export interface ExchangeResult {
  output: AgyOutput;
  exit: Exit;
  /** Its end, where errors are. */
  stderr: string;
}

export type AgyWaits = typeof WAITS;

// Room for an answer at the limit, with its escapes.
const MAX_EVENT_CHARS = MAX_ANSWER_CHARS * 1.5;
const MAX_STDERR_CHARS = 64_000;
const MAX_SIGN_IN_CHARS = 4000;
// Signed out, agy prints this and then waits a minute for a browser.
const SIGN_IN_PROMPT = /^Authentication required\. Please visit/m;

/** How long gravlock waits on agy for anything but the answer. */
export const WAITS = {
  /** For `--help`, `--version` and `models`. A start has been seen to take 28 s. */
  probeMs: 30_000,
  /** For a sign that agy took up the first part of a prompt. Then it gets the rest, in case it reads to the end first. */
  silenceMs: 5000,
  /** For agy to save its conversation and exit after its result. A background task can hold it for ever. */
  exitMs: 5000,
  /** For a spare process to be used. */
  idleMs: 300_000,
};

/** Sends the messages to a started agy and reads all that it prints. */
export async function exchange(
  { child, files }: AgyProcess,
  plan: LaunchPlan,
  messages: readonly string[],
  turn: Turn,
  waits: AgyWaits,
): Promise<ExchangeResult> {
  const output = new AgyOutput(turn, plan.build.has("soundDeltas"));
  const forget = stopOnAbort(child, turn.signal);
  const stderr = watchStderr(child);
  const send = senderOf(child, inputOf(plan, messages, turn.text));
  let part = 0;
  const nextPart = () => {
    output.expect(++part < messages.length);
    const message = `sending part ${part} of ${messages.length}`;
    if (messages.length > 1) turn.onEvent({ type: "status", message });
    send(1);
  };
  nextPart();
  const silence = setTimeout(() => send(messages.length), waits.silenceMs);
  let lingering: NodeJS.Timeout | undefined;
  try {
    for await (const event of eventsOf(child, plan)) {
      await output.add(event);
      if (shouldStop(output, plan)) break;
      if (output.began || output.result) clearTimeout(silence);
      if (event.type !== "result") continue;
      if (output.interim) nextPart();
      else lingering ??= setTimeout(child.stop, waits.exitMs);
    }
  } finally {
    clearTimeout(silence);
    clearTimeout(lingering);
    forget();
    await child.stop();
  }
  const exit = await child.exited;
  if (plan.channel !== "terminal") return { output, exit, stderr: await stderr };
  output.plain = stripVTControlCharacters(output.plain).replaceAll("\r\n", "\n");
  const redirected = await readFile(files.stderr, "utf8").catch(() => "");
  return { output, exit, stderr: ((await stderr) + redirected).slice(-MAX_STDERR_CHARS) };
}

/** What goes to stdin, in the pieces that are answered one by one. A terminal's prompt comes from a file. */
function inputOf({ build, channel }: LaunchPlan, messages: readonly string[], whole: string): string[] {
  if (!takesMessages(build, channel)) return channel === "terminal" ? [] : [whole];
  return messages.map((content) => `${JSON.stringify({ event: "user", message: { content } })}\n`);
}

function senderOf({ stdin }: Child, unsent: string[]): (pieces: number) => void {
  return (pieces) => {
    for (const piece of unsent.splice(0, pieces)) stdin.write(piece);
    if (unsent.length === 0) stdin.end();
  };
}

// A build that has JSON is read for it on every channel, so that a failed envelope cannot pass for an answer.
async function* eventsOf({ stdout }: Child, { build }: LaunchPlan): AsyncGenerator<AgyEvent> {
  if (build.formats.length > 0) yield* readAgyStream(readLines(stdout, MAX_EVENT_CHARS), MAX_EVENT_CHARS);
  else for await (const text of decoded(stdout)) yield { type: "text", text };
}

/** Whether there is no use in reading more. */
function shouldStop(output: AgyOutput, plan: LaunchPlan): boolean {
  const { conversation, overflowed, plain } = output;
  // agy starts a new conversation in place of one that it does not have.
  const isAnother = Boolean(plan.conversation && conversation && conversation !== plan.conversation);
  const lostAPart = output.interim && output.result !== undefined && !isGoodResult(output, plan);
  // Early builds ask for a sign-in on stdout.
  const asksToSignIn = plain.length < MAX_SIGN_IN_CHARS && plain.search(SIGN_IN_PROMPT) === 0;
  return isAnother || lostAPart || overflowed || asksToSignIn;
}

async function watchStderr(child: Child): Promise<string> {
  let tail = "";
  for await (const piece of decoded(child.stderr)) {
    tail = (tail + piece).slice(-MAX_STDERR_CHARS);
    if (SIGN_IN_PROMPT.test(tail)) void child.stop();
  }
  return tail;
}
