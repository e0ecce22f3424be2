import type { Context } from "../../../context/gather.ts";
import { packContext } from "../../../context/pack.ts";
import { accessFor } from "../../../conversation/access.ts";
import { openConversation, type Recipient, type RoundTrip } from "../../../conversation/index.ts";
import { type ErrorCode, GravlockError, toGravlockError } from "../../../core/errors.ts";
import { count, grouped } from "../../../core/wording.ts";
import { joinExamples, parseEditBlocks } from "../../../formats/edit-blocks/index.ts";
import type { Report } from "../../../gate/report.ts";
import { concludeRun, gateFor, scopeOf } from "../../../runs/gate.ts";
import { gather } from "../../../runs/gather.ts";
import type { Run } from "../../../runs/run.ts";
import { type Provenance, provenanceOf, type Question } from "../index.ts";
import { type Checked, Checker, type Edit, type Refusal } from "./checker.ts";
import { editRequest, repairPrompt, retold } from "./prompt.ts";
import { stillRefused } from "./repairs.ts";

export interface Proposal extends Report, Provenance {
  /** Ready to apply, in order. Empty when policy holds or denies the change. */
  edits: Edit[];
  refused: { path: string; line: number | null; code: ErrorCode; reason: string; block: string }[];
  /** What the model said outside its blocks. */
  remarks: string;
}

type Parsed = ReturnType<typeof parseEditBlocks>;

const MAX_EDITS = 1000;

/** Asks for edits, checks them, gives the model one more try at the bad ones, and stores the good as a change. */
export async function propose(question: Question, run: Run): Promise<Proposal> {
  const scope = await scopeOf(run);
  const context = await gather(editRequest(question), run);
  const gate = await gateFor(run, { mode: "draft" }, scope);
  const checker = new Checker(gate, scope);
  const conversation = await openConversation(run, question);
  const send = (contextFor: (recipient: Recipient) => Context) =>
    conversation.send(async (recipient) => ({
      ...packContext(contextFor(recipient), recipient.capabilities),
      access: await accessFor(run, recipient, question),
    }));

  const said = await send(() => context);
  const replies = [await checkReply(editsIn(said, run), checker, run)];
  let refusals: Refusal[] = replies.flatMap(({ checked }) => checked.filter((one) => "code" in one));
  if (refusals.length > 0) {
    const prompt = repairPrompt(refusals);
    run.status(`Sending back ${count(refusals.length, "refused edit")}`);
    const again = await send(({ remembers }) =>
      remembers
        ? { ...context, prompt, blocks: [], media: [] }
        : { ...context, prompt: retold(context.prompt, said.text, prompt) },
    )
      .then((reply) => editsIn(reply, run))
      .catch((error) => {
        run.signal.throwIfAborted();
        run.notify(`The refused edits got no second try. ${toGravlockError(error).message}`);
      });
    if (again) {
      const second = await checkReply(again, checker, run);
      replies.push(second);
      refusals = stillRefused(refusals, second.checked);
    }
  }

  const unmet = [...new Set(refusals.map(({ block }) => block.path || "a block with no header"))];
  if (said.partial) unmet.push("whatever the reply had yet to say");
  const report = await concludeRun(run, gate, { agentStatus: said.agentStatus, unmet });
  const isReady = report.delivery === "unverified" || report.delivery === "partial";
  return {
    ...report,
    edits: replies.flatMap(({ checked }) =>
      checked.flatMap((one) => (isReady && "edit" in one ? [one.edit] : [])),
    ),
    refused: refusals.map(({ block, code, reason }) => ({
      path: block.path,
      line: block.hint?.first ?? null,
      code,
      reason,
      block: block.raw.trimEnd(),
    })),
    remarks: replies.flatMap(({ remarks }) => remarks).join("\n\n"),
    ...provenanceOf(said, run),
  };
}

function editsIn(said: RoundTrip, run: Run): Parsed {
  if (said.partial) run.notify(`The reply is partial, so edits may be missing. ${said.partial}`);
  const { opening, blocks } = parseEditBlocks(said.text, Boolean(said.partial));
  if (blocks.length > MAX_EDITS) {
    const reason = `The reply holds ${count(blocks.length, "edit")}, over the limit of ${grouped(MAX_EDITS)}.`;
    throw new GravlockError("too_large", reason, "Ask for less at once.", { partialText: said.text });
  }
  return { opening, blocks };
}

async function checkReply({ opening, blocks }: Parsed, checker: Checker, run: Run) {
  const checked: Checked[] = [];
  for (const block of joinExamples(blocks, (path, old) => checker.isInFile(path, old))) {
    run.signal.throwIfAborted();
    const one = await checker.check(block);
    if ("dropped" in one) run.notify(`An edit of ${block.path} ${one.dropped}, and was dropped.`);
    checked.push(one);
  }
  const remarks = [opening, ...checked.map((one) => one.remarks)].map((text) => text.trim());
  return { checked, remarks: remarks.filter(Boolean) };
}
