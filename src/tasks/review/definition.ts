import { z } from "zod";
import { maxCost, model, optionalText, words, workspace } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";
import { SEVERITIES } from "./severity.ts";

const reviewArguments = z.object({
  base: argument(optionalText, "Review everything since the merge base with this git ref", {
    brief: "All since the merge base with this ref",
    placeholder: "ref",
  }),
  staged: argument(z.boolean().default(false), "Review the staged changes only", {
    brief: "Staged changes only",
  }),
  paths: argument(z.array(words).optional(), "Only these files or folders"),
  focus: argument(optionalText, "What to look at most closely", { brief: "What to look at most" }),
  model,
  maxCost,
  workspace,
  failOn: argument(
    z.enum(SEVERITIES).optional(),
    "Exit with 1 if a confirmed finding is this severe, or worse",
    {
      only: "command",
      placeholder: "severity",
    },
  ),
});
export type ReviewArguments = z.infer<typeof reviewArguments>;

export const reviewTask = defineTask({
  name: "review",
  arguments: reviewArguments,
  command: {
    description: "Review a git change, by default the uncommitted work",
    positional: "paths",
    settings: ["backend", "root"],
  },
  tool: {
    description:
      "Have Gemini review a git change, by default the uncommitted work. Each finding's quote is checked.",
    annotations: { readOnlyHint: true, openWorldHint: true },
  },
  async run(args, face) {
    const { review } = await import("./index.ts");
    const { presentReview, uncountedNotice } = await import("./present.ts");
    return face.record({
      workspace: face.workspace(args.workspace),
      prompt: args.focus,
      maxCost: args.maxCost,
      async work(run) {
        const result = await review(args, run);
        run.notify(uncountedNotice(result, args.failOn));
        return result;
      },
      present: (result) => presentReview(result, args.failOn),
    });
  },
});
