import pLimit, { type LimitFunction } from "p-limit";
import type { Access } from "../../backends/backend.ts";
import type { Attachment } from "../../context/gather.ts";
import { openConversation, type Recipient, type RoundTrip } from "../../conversation/index.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import type { Run } from "../../runs/run.ts";
import { formFor, type ReviewContext, secondTry } from "./message.ts";
import { type Piece, planParts, requireFewParts, requireFit } from "./parts.ts";
import { type Claim, type ReplyClaims, readReply } from "./read-reply.ts";

/** One message's share of the review, and what came of it. A part that failed keeps what it did find. */
export interface Part {
  /** Set when several models review. */
  model?: string;
  pieces: Piece[];
  /** What went with them. */
  beside: Attachment[];
  claims: Claim[];
  /** Without the message, which can be megabytes long. */
  said?: Pick<RoundTrip, "backend" | "model" | "text">;
  error?: GravlockError;
}

/** A message is on the heap several times over until it is answered, so the larger they are, the fewer go at once. */
const MAX_BYTES_AT_ONCE = 8 * MIB;

/** Has the whole change reviewed by one model, or by each of several as a child run. */
export async function askReviewers(
  pieces: Piece[],
  context: ReviewContext,
  { model, models }: { model?: string; models?: readonly string[] },
  run: Run,
): Promise<Part[]> {
  const inTurn = pLimit(models?.length ?? 1);
  if (!models) return askInParts(pieces, context, { model }, inTurn, run);
  const reviews = models.map(async (model) => {
    const parts = await run.child({ kind: "review", label: model }, async (child) => {
      const parts = await askInParts(pieces, context, { model, isExact: true }, inTurn, child);
      const error = parts.find(({ error }) => error)?.error;
      child.conclude({ code: error?.code, reason: error?.reason });
      return parts;
    });
    return parts.map((part) => ({ ...part, model }));
  });
  return (await Promise.all(reviews)).flat();
}

/**
 * Has the pieces reviewed in as few messages as they fit, each by a child run. How much fits is known only once a
 * backend is about to be asked, and changes if another steps in. So a part keeps what fits then, and starts new
 * parts for the rest.
 */
async function askInParts(
  pieces: Piece[],
  context: ReviewContext,
  choice: { model?: string; isExact?: boolean },
  inTurn: LimitFunction,
  run: Run,
): Promise<Part[]> {
  const started: Promise<Part>[] = [];

  const start = (pieces: Piece[]) => {
    const part: Part = { pieces, beside: [], claims: [] };
    const compose = async (child: Run, recipient: Recipient, addition: string) => {
      const form = formFor(context, recipient.capabilities);
      const [own = [], ...rest] = planParts(part.pieces, form.room);
      requireFewParts(started.length + rest.length);
      part.pieces = own;
      if (rest.length > 0)
        inTurn.concurrency = Math.ceil(MAX_BYTES_AT_ONCE / recipient.capabilities.maxTextBytes);
      for (const pieces of rest) start(pieces);
      requireFit(own, form.room);
      const message = await form.fill(own, addition);
      part.beside = message.beside;
      const access: Access = form.hasTools ? await context.tree.access(child, recipient) : { kind: "none" };
      return { ...message, access };
    };
    const ask = async (child: Run, addition: string): Promise<ReplyClaims> => {
      // A second reply takes the place of the first on record.
      child.emit({ type: "reset" });
      const conversation = await openConversation(child, choice);
      const said = await conversation.send((recipient) => compose(child, recipient, addition));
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
