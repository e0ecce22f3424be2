import { packContext } from "../../../context/pack.ts";
import { count, size } from "../../../core/wording.ts";
import { gather } from "../../../runs/gather.ts";
import { type Bench, type Finding, mentions, newCode, plain, quoted } from "./bench.ts";

// Past the 192,000 bytes at which agy cuts a message, so that splitting it is tested too.
const LARGE_BYTES = 250_000;
const LARGE_CODES = 25;
const PADDING = "This line is padding and can be ignored.\n";
const LIST_THEM = "List every code in this message, one on each line. Each begins with CODE and a hyphen.\n";

export async function roundTrip(bench: Bench): Promise<Finding> {
  const [code, conversation] = [newCode(), await bench.converse()];
  const said = await conversation.send(async ({ capabilities }) => {
    bench.opening = { conversation, code, canContinue: capabilities.continuesConversations };
    return plain(`Reply with this code and nothing else: ${code}`);
  });
  if (mentions(said, code)) return { outcome: "passed", detail: `${said.model ?? said.backend} answered.` };
  return { outcome: "failed", detail: `The answer lacks the code that was asked for. ${quoted(said)}` };
}

export async function attachedFile(bench: Bench): Promise<Finding> {
  const code = bench.plant("attached.txt");
  const prompt = "Reply with the code in the attached file and nothing else.";
  const context = await gather({ prompt, files: ["attached.txt"] }, bench.run);
  const said = await bench.ask(async ({ capabilities }) => ({
    ...packContext(context, capabilities),
    access: { kind: "none" },
  }));
  if (mentions(said, code)) return { outcome: "passed", detail: "The model read the file." };
  return {
    outcome: "failed",
    detail: `The file did not reach the model, so do not trust answers about files. ${quoted(said)}`,
  };
}

export async function followUp({ opening }: Bench): Promise<Finding> {
  if (!opening?.canContinue)
    return { outcome: "skipped", detail: "It keeps no conversations as it is set up." };
  const said = await opening.conversation.send(async () =>
    plain("Reply again with the code from my previous message and nothing else."),
  );
  if (mentions(said, opening.code))
    return { outcome: "passed", detail: "The model remembered the first turn." };
  return {
    outcome: "failed",
    detail: `The first turn was forgotten, so do not rely on sessions. ${quoted(said)}`,
  };
}

/** Codes are spread evenly from the start to the end, so that a cut shows wherever it falls. */
export async function largePrompt(bench: Bench): Promise<Finding> {
  const codes = Array.from({ length: LARGE_CODES }, newCode);
  const said = await bench.ask(async ({ capabilities }) => {
    const room = Math.min(LARGE_BYTES, capabilities.maxTextBytes) - largeText(codes, "").length;
    return plain(largeText(codes, PADDING.repeat(room / (LARGE_CODES - 1) / PADDING.length)));
  });
  const { length } = said.message.text;
  const lost = codes.filter((code) => !mentions(said, code));
  const [first] = lost;
  if (first === undefined) return { outcome: "passed", detail: `All of ${size(length)} arrived.` };
  const where = size(said.message.text.indexOf(first));
  const detail = `${lost.length} of ${count(LARGE_CODES, "code")} in ${size(length)} did not come back, the first at ${where}. Attach less than that, or use another backend.`;
  return { outcome: "failed", detail };
}

function largeText(codes: readonly string[], padding: string): string {
  return LIST_THEM + codes.map((code) => `${code}\n`).join(padding) + LIST_THEM;
}
