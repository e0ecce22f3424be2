import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { askArguments, brainstormArguments } from "../../tasks/arguments.ts";
import type { Proposal } from "../../tasks/ask/change-mode/index.ts";
import { presentAnswer } from "../../tasks/ask/present.ts";
import { defineTool } from "../tool.ts";

/** They change none of the user's files, and they do send some to Google. */
const ASKS_GOOGLE = { readOnlyHint: true, openWorldHint: true };

export const askGemini = defineTool({
  name: "ask-gemini",
  description:
    "Ask Gemini about files or a whole codebase, without filling your own context. It changes no files; with changeMode it proposes checked edits.",
  arguments: askArguments.extend({
    chunkIndex: z
      .union([z.number(), z.string()])
      .optional()
      .describe("With chunkCacheKey, as in fetch-chunk"),
    chunkCacheKey: z.string().optional().describe("Get a page of an earlier reply"),
  }),
  annotations: ASKS_GOOGLE,
  hasPrompt: true,
  async run({ chunkIndex, chunkCacheKey, ...request }, open) {
    if (chunkCacheKey) {
      const { fetchPage } = await import("../fetch-page.ts");
      return fetchPage(await open(), chunkCacheKey, Number(chunkIndex || 1), "chunkCacheKey");
    }
    if (Number(chunkIndex) > 1) {
      const reason = "Invalid arguments for ask-gemini: chunkIndex: a later page needs chunkCacheKey too.";
      throw new GravlockError("invalid_arguments", reason, "Give the key from the end of the page before.");
    }
    const [call, { runTask }] = await Promise.all([open(), import("../run-task.ts")]);
    const { workspace, prompt } = request;
    if (request.changeMode) {
      const [{ propose }, { presentProposal }] = await Promise.all([
        import("../../tasks/ask/change-mode/index.ts"),
        import("../../tasks/ask/change-mode/present.ts"),
      ]);
      return runTask(call, {
        kind: "propose",
        workspace,
        prompt,
        work: (run) => propose(request, run),
        present: (proposal) => presentProposal(proposal, howToApply),
      });
    }
    const { ask } = await import("../../tasks/ask/index.ts");
    return runTask(call, {
      kind: "ask",
      workspace,
      prompt,
      work: (run) => ask(request, run),
      present: (answer) => presentAnswer(answer, "Gemini response:\n"),
    });
  },
});

export const brainstorm = defineTool({
  name: "brainstorm",
  description: "Have Gemini come up with ideas for a challenge, by a chosen method.",
  arguments: brainstormArguments,
  annotations: ASKS_GOOGLE,
  hasPrompt: true,
  async run(request, open) {
    const [call, { runTask }, task] = await Promise.all([
      open(),
      import("../run-task.ts"),
      import("../../tasks/brainstorm/index.ts"),
    ]);
    const { workspace, prompt } = request;
    const work = task.brainstorm.bind(undefined, request);
    return runTask(call, { kind: "brainstorm", workspace, prompt, work, present: presentAnswer });
  },
});

function howToApply({ change, delivery }: Proposal): string {
  const consent = delivery === "partial" ? " and allowPartial=true" : "";
  return `To make them all at once, call the apply tool with id="${change}"${consent}.`;
}
