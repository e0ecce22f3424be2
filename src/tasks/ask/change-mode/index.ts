import { posix } from "node:path";
import type { Context } from "../../../context/gather.ts";
import { emptyManifest } from "../../../context/manifest.ts";
import { packQuestion } from "../../../context/pack.ts";
import { accessFor } from "../../../conversation/access.ts";
import { openConversation, type Recipient, type RoundTrip } from "../../../conversation/index.ts";
import { type ErrorCode, GravlockError, toGravlockError } from "../../../core/errors.ts";
import { count, grouped } from "../../../core/wording.ts";
import { type EditBlock, joinExamples, parseEditBlocks } from "../../../formats/edit-blocks/index.ts";
import { gateFor, scopeOf } from "../../../runs/gate.ts";
import { gather } from "../../../runs/gather.ts";
import { Judge } from "../../../runs/judge.ts";
import type { Report } from "../../../runs/report.ts";
import type { Run } from "../../../runs/run.ts";
import { type Provenance, provenanceOf, type Question } from "../index.ts";
import { editRequest, repairPrompt, retold } from "./prompt.ts";
import { EditValidator, type ProposedEdit, type RefusedEdit, type ValidatedBlock } from "./validate.ts";

export interface Proposal extends Report, Provenance {
  /** Ready to apply, in order. Empty when policy holds or denies the change. */
  edits: ProposedEdit[];
  refused: { path: string; line: number | null; code: ErrorCode; reason: string; block: string }[];
  /** What the model said outside its blocks. */
  remarks: string;
}

type ParsedReply = ReturnType<typeof parseEditBlocks>;

const MAX_EDITS = 1000;

/** Asks for edits, checks them, gives the model one more try at the bad ones, and stores the good as a change. */
export async function propose(question: Question, run: Run): Promise<Proposal> {
  const scope = await scopeOf(run);
  const context = await gather(editRequest(question), run);
  const gate = await gateFor(run, { mode: "draft" }, scope);
  const validator = new EditValidator(gate, scope);
  const conversation = await openConversation(run, question);
  const send = (contextFor: (recipient: Recipient) => Context) =>
    conversation.send(async (recipient) => ({
      ...packQuestion(contextFor(recipient), recipient.capabilities, recipient.held),
      access: await accessFor(run, recipient, question),
    }));

  const reply = await send(() => context);
  const replies = [await validateReply(editsIn(reply, run), validator, run)];
  let refusals: RefusedEdit[] = replies.flatMap(({ validated }) => validated.filter((one) => "code" in one));
  if (refusals.length > 0) {
    const prompt = repairPrompt(refusals);
    run.status(`Sending back ${count(refusals.length, "refused edit")}`);
    const again = await send(({ remembers }) =>
      remembers
        ? { ...context, prompt, blocks: [], media: [], manifest: emptyManifest() }
        : { ...context, prompt: retold(context.prompt, reply.text, prompt) },
    )
      .then((reply) => editsIn(reply, run))
      .catch((error) => {
        run.signal.throwIfAborted();
        run.notify(`The refused edits got no second try. ${toGravlockError(error).message}`);
      });
    if (again) {
      const second = await validateReply(again, validator, run);
      replies.push(second);
      refusals = stillRefused(refusals, second.validated);
    }
  }

  const unmet = [...new Set(refusals.map(({ block }) => block.path || "a block with no header"))];
  if (reply.partial) unmet.push("whatever the reply had yet to say");
  const judge = new Judge(run, scope);
  const judgement = await judge.assess({ ...(await gate.work()), unmet }, { agentStatus: reply.agentStatus });
  const report = await judge.conclude(judgement);
  const isReady = report.delivery === "unverified" || report.delivery === "partial";
  return {
    ...report,
    edits: replies.flatMap(({ validated }) =>
      validated.flatMap((one) => (isReady && "edit" in one ? [one.edit] : [])),
    ),
    refused: refusals.map(({ block, code, reason }) => ({
      path: block.path,
      line: block.hint?.first ?? null,
      code,
      reason,
      block: block.raw.trimEnd(),
    })),
    remarks: replies.flatMap(({ remarks }) => remarks).join("\n\n"),
    ...provenanceOf(reply, run),
  };
}

function editsIn(reply: RoundTrip, run: Run): ParsedReply {
  if (reply.partial) run.notify(`The reply is partial, so edits may be missing. ${reply.partial}`);
  const { opening, blocks } = parseEditBlocks(reply.text, Boolean(reply.partial));
  if (blocks.length > MAX_EDITS) {
    const reason = `The reply holds ${count(blocks.length, "edit")}, over the limit of ${grouped(MAX_EDITS)}.`;
    throw new GravlockError("too_large", reason, "Ask for less at once.", { partialText: reply.text });
  }
  return { opening, blocks };
}

async function validateReply({ opening, blocks }: ParsedReply, validator: EditValidator, run: Run) {
  const validated: ValidatedBlock[] = [];
  for (const block of joinExamples(blocks, (path, old) => validator.isInFile(path, old))) {
    run.signal.throwIfAborted();
    const one = await validator.validate(block);
    if ("dropped" in one) run.notify(`An edit of ${block.path} ${one.dropped}, and was dropped.`);
    validated.push(one);
  }
  const remarks = [opening, ...validated.map((one) => one.remarks)].map((text) => text.trim());
  return { validated, remarks: remarks.filter(Boolean) };
}

type SignOfRetry = (refused: EditBlock, resent: EditBlock) => boolean;

const samePath: SignOfRetry = (a, b) => posix.normalize(a.path) === posix.normalize(b.path);
const same =
  (side: "old" | "new"): SignOfRetry =>
  (a, b) =>
    Boolean(a.readings[0]?.[side]) && a.readings[0]?.[side] === b.readings[0]?.[side];

const shareCode: SignOfRetry = (a, b) => {
  const refused = new Set(a.raw.split("\n").map((line) => line.trim()));
  const resent = b.readings.flatMap((reading) => `${reading.old}\n${reading.new}`.split("\n"));
  return resent.some((line) => /^(?!```|~~~).*[\p{L}\p{N}]/u.test(line) && refused.has(line.trim()));
};
/** A header with no block after it says no more than which file. */
const isBareHeader = ({ raw }: EditBlock) => !raw.includes("\n");

/** Signs that a block is another try at a refused one, surest first. Being in the same file is not enough. */
const SIGNS: readonly SignOfRetry[] = [
  (a, b) => samePath(a, b) && same("new")(a, b),
  (a, b) => samePath(a, b) && same("old")(a, b),
  (a, b) => samePath(a, b) && a.hint !== undefined && a.hint.first === b.hint?.first,
  (a, b) => samePath(a, b) && (isBareHeader(a) || shareCode(a, b)),
  same("new"),
  (a, b) => a.path === "" && b.readings.some((reading) => a.raw.includes(reading.old)),
  (a, b) => posix.basename(a.path) === posix.basename(b.path) && shareCode(a, b),
];

/** What is still bad after the second reply. Each block in it answers for one refused edit at most. */
function stillRefused(refusals: readonly RefusedEdit[], second: readonly ValidatedBlock[]): RefusedEdit[] {
  const open = new Set(refusals);
  const tries = new Set(second.filter((validated) => !("dropped" in validated)));
  for (const isLike of SIGNS) {
    for (const resent of tries) {
      const answered = [...open].find(({ block }) => isLike(block, resent.block));
      if (!answered) continue;
      open.delete(answered);
      tries.delete(resent);
    }
  }
  return [...open, ...second.filter((validated) => "code" in validated)];
}
