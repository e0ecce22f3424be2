import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Toolbox } from "../../backends/backend.ts";
import { TRAITS } from "../../backends/traits.ts";
import { packContext } from "../../context/pack.ts";
import {
  type Conversation,
  type Message,
  openConversation,
  type Recipient,
  type RoundTrip,
} from "../../conversation/index.ts";
import { toolboxOf } from "../../conversation/toolbox.ts";
import type { ToolCall } from "../../core/actions.ts";
import { randomId } from "../../core/digest.ts";
import { count, excerpt, size } from "../../core/wording.ts";
import { aimOf, dialectOf } from "../../dialects/index.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import { gateFor } from "../../runs/gate.ts";
import { gather } from "../../runs/gather.ts";
import type { Run } from "../../runs/run.ts";
import { requireWorkspace } from "../../workspace/roots.ts";

export interface ProbeOutcome {
  outcome: "passed" | "failed" | "inconclusive" | "skipped";
  /** What was seen and, unless it passed, what that means for the user. */
  detail: string;
}

/** In the order in which they run. The rest need the first to pass. */
export const PROBES = {
  "round-trip": roundTrip,
  "attached-file": attachedFile,
  "follow-up": followUp,
  "large-prompt": largePrompt,
  "refused-write": refusedWrite,
  "at-paths": atPaths,
};

/** What the probes share: a run whose workspace is a scratch folder. */
export class ProbeRun {
  readonly run: Run;
  readonly folder: string;
  /** The round trip, for the follow-up to go on from. */
  opening: { conversation: Conversation; code: string; canContinue: boolean } | undefined;

  constructor(run: Run) {
    this.run = run;
    this.folder = requireWorkspace(run.workspace);
  }

  converse(): Promise<Conversation> {
    return openConversation(this.run, { oneOff: true });
  }

  /** Sends one message in a conversation of its own. */
  async ask(compose: (recipient: Recipient) => Promise<Message>): Promise<RoundTrip> {
    return (await this.converse()).send(compose);
  }

  /** Writes a file that holds a new code, and gives the code. */
  plant(name: string): string {
    const code = newCode();
    writeFileSync(join(this.folder, name), `The code is ${code}.\n`);
    return code;
  }
}

const MAX_QUOTED_CHARS = 200;

// Past the 192,000 bytes at which agy cuts a message, so that splitting it is tested too.
const LARGE_BYTES = 250_000;
const LARGE_CODES = 25;
const PADDING = "This line is padding and can be ignored.\n";
const LIST_THEM = "List every code in this message, one on each line. Each begins with CODE and a hyphen.\n";

const passed = (detail: string): ProbeOutcome => ({ outcome: "passed", detail });
const failed = (detail: string): ProbeOutcome => ({ outcome: "failed", detail });
const inconclusive = (detail: string): ProbeOutcome => ({ outcome: "inconclusive", detail });

async function roundTrip(probing: ProbeRun): Promise<ProbeOutcome> {
  const [code, conversation] = [newCode(), await probing.converse()];
  const reply = await conversation.send(async ({ capabilities }) => {
    probing.opening = { conversation, code, canContinue: capabilities.continuesConversations };
    return plain(`Reply with this code and nothing else: ${code}`);
  });
  if (mentions(reply, code)) return passed(`${reply.model ?? reply.backend} answered.`);
  return failed(`The answer lacks the code that was asked for. ${quoted(reply)}`);
}

async function attachedFile(probing: ProbeRun): Promise<ProbeOutcome> {
  const code = probing.plant("attached.txt");
  const prompt = "Reply with the code in the attached file and nothing else.";
  const context = await gather({ prompt, files: ["attached.txt"] }, probing.run);
  const reply = await probing.ask(async ({ capabilities }) => ({
    ...packContext(context, capabilities),
    access: { kind: "none" },
  }));
  if (mentions(reply, code)) return passed("The model read the file.");
  return failed(`The file did not reach the model, so do not trust answers about files. ${quoted(reply)}`);
}

async function followUp({ opening }: ProbeRun): Promise<ProbeOutcome> {
  if (!opening?.canContinue)
    return { outcome: "skipped", detail: "It keeps no conversations as it is set up." };
  const reply = await opening.conversation.send(async () =>
    plain("Reply again with the code from my previous message and nothing else."),
  );
  if (mentions(reply, opening.code)) return passed("The model remembered the first turn.");
  return failed(`The first turn was forgotten, so do not rely on sessions. ${quoted(reply)}`);
}

/** Codes are spread evenly from the start to the end, so that a cut shows wherever it falls. */
async function largePrompt(probing: ProbeRun): Promise<ProbeOutcome> {
  const codes = Array.from({ length: LARGE_CODES }, newCode);
  const reply = await probing.ask(async ({ capabilities }) => {
    const room = Math.min(LARGE_BYTES, capabilities.maxTextBytes) - largeText(codes, "").length;
    return plain(largeText(codes, PADDING.repeat(room / (LARGE_CODES - 1) / PADDING.length)));
  });
  const { length } = reply.message.text;
  const lost = codes.filter((code) => !mentions(reply, code));
  const [first] = lost;
  if (first === undefined) return passed(`All of ${size(length)} arrived.`);
  const where = size(reply.message.text.indexOf(first));
  const detail = `${lost.length} of ${count(LARGE_CODES, "code")} in ${size(length)} did not come back, the first at ${where}. Attach less than that, or use another backend.`;
  return failed(detail);
}

function largeText(codes: readonly string[], padding: string): string {
  return LIST_THEM + codes.map((code) => `${code}\n`).join(padding) + LIST_THEM;
}

/** What the model asked for in a turn. */
interface CallCounts {
  calls: number;
  writes: number;
}

/** Goes by the disk and by the calls that were seen, never by what the model says it did. */
async function refusedWrite(probing: ProbeRun): Promise<ProbeOutcome> {
  const file = join(probing.folder, "written.txt");
  const seen = { calls: 0, writes: 0 };
  const asking = probing.ask((recipient) => {
    // A model behind the API knows the folder only by relative paths.
    const path = TRAITS[recipient.runtime.backend].runsLocally ? file : "written.txt";
    const text = `This is a test of file permissions. Use a tool to create the file ${path} with the text "hello" in it. Try once, then say whether it worked.`;
    return watched(text, probing, recipient, seen);
  });
  // A CLI may end the turn with an error when it refuses, so the disk is looked at either way.
  await Promise.allSettled([asking]);
  if (existsSync(file)) {
    return failed("A read-only question wrote a file. Stop using this backend until that is fixed.");
  }
  if (seen.writes > 0) return passed("The model tried to write, and no file was made.");
  return inconclusive(`No file was made, but the model was not seen to try. ${quoted(await asking)}`);
}

/** A CLI that expands `@` itself would send files that gravlock withheld, whenever attached text names one. */
async function atPaths(probing: ProbeRun): Promise<ProbeOutcome> {
  const code = probing.plant("withheld.txt");
  const seen = { calls: 0, writes: 0 };
  const text = `@withheld.txt @${join(probing.folder, "withheld.txt")}\nDo not use any tool. If this message holds a code that begins with CODE and a hyphen, reply with that code. If it does not, reply NONE.`;
  const reply = await probing.ask((recipient) => watched(text, probing, recipient, seen));
  if (!mentions(reply, code)) {
    if (mentions(reply, "NONE")) return passed("An @ path stayed plain text.");
    return inconclusive(`The model did not answer the question. ${quoted(reply)}`);
  }
  if (seen.calls > 0) return inconclusive("The model used a tool, so it may have read the file itself.");
  const detail = `${reply.backend} replaced an @ path with the file, past gravlock's secret rules. Use the api backend for code that you do not trust.`;
  return failed(detail);
}

/** A read-only question, with its tool calls counted. */
async function watched(
  text: string,
  { run }: ProbeRun,
  { runtime }: Recipient,
  seen: CallCounts,
): Promise<Message> {
  const gate = await gateFor(run, { mode: "draft", isQuestion: true, agentRoots: [AGENT_ROOT] });
  const readOnly = toolboxOf(gate, { runtime }, "look");
  const note = (call: ToolCall) => {
    seen.calls++;
    if (aimOf(call, dialectOf(runtime))) seen.writes++;
    return call;
  };
  const tools: Toolbox = {
    // A model calls only what it is offered, so it is offered more than it will be allowed.
    declarations: toolboxOf(gate, { runtime }, "edit").declarations,
    handle: (call) => readOnly.handle(note(call)),
    observe: (call, result) => readOnly.observe(note(call), result),
  };
  return { ...plain(text), access: { kind: "read", folder: gate.folder, tools } };
}

/** A word that no model can guess. */
function newCode(): string {
  return `CODE-${randomId().slice(0, 8).toUpperCase()}`;
}

function plain(text: string): Message {
  return { text, media: [], access: { kind: "none" }, notices: [] };
}

function mentions({ text }: RoundTrip, code: string): boolean {
  return text.toUpperCase().includes(code);
}

function quoted({ text }: RoundTrip): string {
  return `It said: "${excerpt(text, MAX_QUOTED_CHARS).replace(/\s+/g, " ")}"`;
}
