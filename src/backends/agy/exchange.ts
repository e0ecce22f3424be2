import { readFile } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { MAX_ANSWER_CHARS } from "../../core/limits.ts";
import { type AgyEvent, readAgyStream } from "../../formats/agy-stream.ts";
import type { Child, Exit } from "../../system/child.ts";
import { decoded, readLines } from "../../system/output.ts";
import { stopOnAbort } from "../../system/system.ts";
import type { Turn } from "../backend.ts";
import { takesMessages } from "./channels.ts";
import { Heard } from "./heard.ts";
import { isGoodResult } from "./judge.ts";
import type { AgyProcess, Plan } from "./launch.ts";
import type { Waits } from "./waits.ts";

export interface Exchange {
  heard: Heard;
  exit: Exit;
  /** Its end, where errors are. */
  stderr: string;
}

// Room for an answer at the limit, with its escapes.
const MAX_EVENT_CHARS = MAX_ANSWER_CHARS * 1.5;
const MAX_STDERR_CHARS = 64_000;
const MAX_SIGN_IN_CHARS = 4000;
// Signed out, agy prints this and then waits a minute for a browser.
const SIGN_IN_PROMPT = /^Authentication required\. Please visit/m;

/** Sends the messages to a started agy and hears it out. */
export async function exchange(
  { child, files }: AgyProcess,
  plan: Plan,
  messages: readonly string[],
  turn: Turn,
  waits: Waits,
): Promise<Exchange> {
  const heard = new Heard(turn, plan.build.has("soundDeltas"));
  const forget = stopOnAbort(child, turn.signal);
  const stderr = watchStderr(child);
  const send = senderOf(child, inputOf(plan, messages, turn.text));
  let part = 0;
  const nextPart = () => {
    heard.expect(++part < messages.length);
    const message = `sending part ${part} of ${messages.length}`;
    if (messages.length > 1) turn.onEvent({ type: "status", message });
    send(1);
  };
  nextPart();
  const silence = setTimeout(() => send(messages.length), waits.silenceMs);
  let lingering: NodeJS.Timeout | undefined;
  try {
    for await (const event of eventsOf(child, plan)) {
      await heard.add(event);
      if (isFutile(heard, plan)) break;
      if (heard.began || heard.result) clearTimeout(silence);
      if (event.type !== "result") continue;
      if (heard.interim) nextPart();
      else lingering ??= setTimeout(child.stop, waits.exitMs);
    }
  } finally {
    clearTimeout(silence);
    clearTimeout(lingering);
    forget();
    await child.stop();
  }
  const exit = await child.exited;
  if (plan.channel !== "terminal") return { heard, exit, stderr: await stderr };
  heard.plain = stripVTControlCharacters(heard.plain).replaceAll("\r\n", "\n");
  const redirected = await readFile(files.stderr, "utf8").catch(() => "");
  return { heard, exit, stderr: ((await stderr) + redirected).slice(-MAX_STDERR_CHARS) };
}

/** What goes to stdin, in the pieces that are answered one by one. A terminal's prompt comes from a file. */
function inputOf({ build, channel }: Plan, messages: readonly string[], whole: string): string[] {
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
async function* eventsOf({ stdout }: Child, { build }: Plan): AsyncGenerator<AgyEvent> {
  if (build.formats.length > 0) yield* readAgyStream(readLines(stdout, MAX_EVENT_CHARS), MAX_EVENT_CHARS);
  else for await (const text of decoded(stdout)) yield { type: "text", text };
}

/** Whether there is no use in hearing more. */
function isFutile(heard: Heard, plan: Plan): boolean {
  const { conversation, overflowed, plain } = heard;
  // agy starts a new conversation in place of one that it does not have.
  const isStranger = Boolean(plan.conversation && conversation && conversation !== plan.conversation);
  const lostAPart = heard.interim && heard.result !== undefined && !isGoodResult(heard, plan);
  // Early builds ask for a sign-in on stdout.
  const asksToSignIn = plain.length < MAX_SIGN_IN_CHARS && plain.search(SIGN_IN_PROMPT) === 0;
  return isStranger || lostAPart || overflowed || asksToSignIn;
}

async function watchStderr(child: Child): Promise<string> {
  let tail = "";
  for await (const piece of decoded(child.stderr)) {
    tail = (tail + piece).slice(-MAX_STDERR_CHARS);
    if (SIGN_IN_PROMPT.test(tail)) void child.stop();
  }
  return tail;
}
