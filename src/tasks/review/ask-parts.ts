import pLimit from "p-limit";
import { openConversation, type Recipient, type RoundTrip } from "../../conversation/index.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import type { Run } from "../../runs/run.ts";
import { messageOf, promptFor, roomBeside, secondTry } from "./message.ts";
import { type Piece, planParts, requireFit } from "./parts.ts";
import { type Claim, type ReplyClaims, readReply } from "./read-reply.ts";

/** One message's share of the review, and what came of it. A part that failed keeps what it did find. */
export interface Part {
  pieces: Piece[];
  claims: Claim[];
  /** Without the message, which can be megabytes long. */
  said?: Pick<RoundTrip, "backend" | "model" | "text">;
  error?: GravlockError;
}

const MAX_PARTS = 24;
/** A message is on the heap several times over until it is answered, so the larger they are, the fewer go at once. */
const MAX_BYTES_AT_ONCE = 8 * MIB;

/**
 * Has the pieces reviewed in as few messages as they fit, each by a child run. How much fits is known only once a
 * backend is about to be asked, and changes if another steps in. So a part keeps what fits then, and starts new
 * parts for the rest.
 */
export async function askInParts(
  pieces: Piece[],
  { focus, model }: { focus?: string; model?: string },
  run: Run,
): Promise<Part[]> {
  const prompt = promptFor(focus);
  const started: Promise<Part>[] = [];
  const inTurn = pLimit(1);

  const start = (pieces: Piece[]) => {
    const part: Part = { pieces, claims: [] };
    const compose = ({ capabilities }: Recipient, addition: string) => {
      const room = roomBeside(prompt, capabilities);
      const [own = [], ...rest] = planParts(part.pieces, room);
      requireFewParts(started.length + rest.length);
      part.pieces = own;
      inTurn.concurrency = Math.ceil(MAX_BYTES_AT_ONCE / capabilities.maxTextBytes);
      for (const pieces of rest) start(pieces);
      requireFit(own, room);
      return messageOf(prompt + addition, own, capabilities);
    };
    const ask = async (child: Run, addition: string): Promise<ReplyClaims> => {
      // A second reply takes the place of the first on record.
      child.emit({ type: "reset" });
      const conversation = await openConversation(child, { model });
      const said = await conversation.send(async (recipient) => compose(recipient, addition));
      part.said = { backend: said.backend, model: said.model, text: said.text };
      const reading = readReply(said.text);
      return said.partial ? { ...reading, problem: "It was cut short." } : reading;
    };
    const options = { kind: "review", label: `part ${started.length + 1}` };
    const review = (child: Run) => askUntilUsable(part, (addition = "") => ask(child, addition));
    started.push(inTurn(() => run.child(options, review).catch((error) => failed(part, error))));
  };

  start(pieces);
  const parts: Part[] = [];
  // The list grows meanwhile.
  for (const part of started) parts.push(await part);
  return parts;
}

/** Asks, and asks once more if the reply cannot be used. */
async function askUntilUsable(part: Part, ask: (addition?: string) => Promise<ReplyClaims>): Promise<Part> {
  const first = await ask();
  part.claims = first.claims;
  if (!first.problem) return part;
  const second = await ask(`\n\n${secondTry(first.problem)}`);
  // A finding that was garbled the first time must not vanish the second.
  const hasAll = second.claims.length >= first.attempted;
  const isRepeated = ({ file, quote }: Claim) =>
    second.claims.some((claim) => claim.file === file && claim.quote === quote);
  part.claims = [...first.claims.filter((claim) => !isRepeated(claim)), ...second.claims];
  if (hasAll && !second.problem) return part;
  const reason = `The model's reply could not be used, and nor could a second. ${second.problem ?? `${first.problem} The second had fewer findings.`}`;
  const details = { partialText: part.said?.text };
  throw new GravlockError("bad_reply", reason, "Review again, perhaps with another model.", details);
}

function failed(part: Part, thrown: unknown): Part {
  const error = toGravlockError(thrown);
  // The claims of a reply that could not be used have been taken already.
  const unread = error.partialText === part.said?.text ? "" : (error.partialText ?? "");
  return { ...part, claims: [...part.claims, ...readReply(unread).claims], error };
}

function requireFewParts(parts: number): void {
  if (parts <= MAX_PARTS) return;
  const reason = `This change needs ${parts} requests on this backend, over the limit of ${MAX_PARTS} for one review.`;
  throw new GravlockError("too_large", reason, "Name fewer paths, or use a backend that takes more at once.");
}
