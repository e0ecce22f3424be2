import type { Attachment, Survey } from "../../context/gather.ts";
import { emptyManifest } from "../../context/manifest.ts";
import { packContext } from "../../context/pack.ts";
import { packedBytes } from "../../context/split.ts";
import { firstRuntimeOption, requireChoice } from "../../conversation/first-option.ts";
import { openConversation } from "../../conversation/index.ts";
import type { RuntimeOption } from "../../conversation/runtime-options.ts";
import { type ErrorCode, GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Usage } from "../../core/runtime.ts";
import { excerpt, grouped } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { type Answer, ask, type Question, type SharedQuestion } from "./index.ts";
import { limitsOfPart, materialOf, planOf, wholeContext } from "./plan.ts";

export interface Opinions {
  /** In the order in which the models were named. `asked` is that name. */
  answers: (Answer & { asked: string; run: string })[];
  failures: { model: string; code: ErrorCode; message: string; partialText?: string }[];
  /** A model's view of where the answers disagree. Null with one answer, or if it could not be had. */
  comparison: { model: string; text: string } | null;
  usage: Usage | null;
  cost: number | null;
}

/** For all the answers together, so that the comparison is a small request on any backend. */
const MAX_COMPARED_CHARS = 48_000;
const MAX_QUESTION_CHARS = 8000;

/** Has each model answer the same question, as a child with a session of its own, and one compare the answers. */
export async function askEach(question: Question, models: readonly string[], run: Run): Promise<Opinions> {
  const material = await materialOf(question, run);
  const requests = [];
  for (const model of models) {
    // One that cannot be asked costs nothing, and its child will say why.
    const option = await firstRuntimeOption(model, run).catch(() => undefined);
    if (!option) continue;
    requireChoice(option, model);
    requests.push((await sizesOf(material, option)).map((bytes) => ({ runtime: option.runtime, bytes })));
  }
  run.budget.requireRoomFor(requests.flat());

  const shared: SharedQuestion = { material, answered: [] };
  const asking = models.map(async (model) => {
    const answer = async (child: Run) => ({
      asked: model,
      run: child.id,
      ...(await ask({ ...question, model, isExact: true }, child, shared)),
    });
    return { model, ending: await run.child({ kind: "ask", label: model }, answer).catch(toGravlockError) };
  });
  const endings = await Promise.all(asking);
  run.signal.throwIfAborted();
  const answers = endings.flatMap(({ ending }) => (ending instanceof GravlockError ? [] : ending));
  const errors = endings.flatMap(({ model, ending }) =>
    ending instanceof GravlockError ? { model, error: ending } : [],
  );
  run.notify(...errors.map(({ model, error }) => `${model} failed with ${error.code}.`));
  if (errors[0] && answers.length === 0) throw errors[0].error;
  const isComplete = errors.length === 0 && answers.every(({ coverage }) => coverage.complete);
  for (const parts of shared.answered) await parts.end(isComplete);
  if (!isComplete)
    run.concludePartial("Not every model answered in full.", errors[0]?.error.code ?? "bad_reply");

  const comparison = await compare(question.prompt, answers, run).catch((error) => {
    run.notify(`The answers were not compared. ${toGravlockError(error).message}`);
    return null;
  });
  const failures = errors.map(({ model, error: { code, message, partialText } }) => ({
    model,
    code,
    message,
    partialText,
  }));
  return { answers, failures, comparison, usage: run.usage ?? null, cost: run.cost };
}

async function sizesOf(material: Survey, { runtime, capabilities }: RuntimeOption): Promise<number[]> {
  const whole = await wholeContext(material, capabilities);
  return whole ? [packedBytes(whole)] : planOf(material, limitsOfPart(runtime.backend, capabilities)).sizes;
}

async function compare(
  question: string,
  answers: Opinions["answers"],
  run: Run,
): Promise<Opinions["comparison"]> {
  const [first, second] = answers;
  if (!first || !second) return null;
  const most = Math.floor(MAX_COMPARED_CHARS / answers.length);
  if (answers.some(({ text }) => text.length > most))
    run.notify(
      `The comparison saw only the start and the end of an answer over ${grouped(most)} characters.`,
    );
  const blocks = answers.map(
    ({ asked, text }): Attachment => ({ kind: "pasted", name: asked, text: excerpt(text, most) }),
  );
  const context = {
    prompt: comparingPrompt(question),
    blocks,
    media: [],
    numbered: false,
    manifest: emptyManifest(),
  };
  return run.child({ kind: "ask", label: "comparison" }, async (child) => {
    const conversation = await openConversation(child, { model: first.asked, oneOff: true });
    const said = await conversation.send(async ({ capabilities }) => ({
      ...packContext(context, capabilities),
      access: { kind: "none" },
    }));
    if (said.partial) run.notify(`The comparison is partial. ${said.partial}`);
    return { model: said.model ?? first.asked, text: said.text };
  });
}

function comparingPrompt(question: string): string {
  return `Several models answered the question below. Each attachment is one answer, under its model's name. You do not have the files that they had.

List the points on which they disagree, with who says what, and then anything of weight that only one of them says. Differences of wording do not count; if there are no others, say so in one line. Do not answer the question yourself, and do not guess who is right. A mark such as [⚠ …] means that the citation before it was checked and did not hold.

The question:
${excerpt(question, MAX_QUESTION_CHARS)}`;
}
