import { z } from "zod";
import { maxCost, model, models, optionalText, requireOneOf, words, workspace } from "../common-arguments.ts";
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
  commit: argument(optionalText, "Review one commit, or a range such as main..topic", {
    brief: "REV or A..B",
    placeholder: "rev",
  }),
  run: argument(optionalText, "Review a run's stored change: its id, a unique start of it, or last", {
    brief: "A change's id, or last",
    placeholder: "run",
  }),
  paths: argument(z.array(words).optional(), "Only these files or folders"),
  focus: argument(optionalText, "What to look at most closely", { brief: "What to look at most" }),
  model,
  maxCost,
  models,
  dryRun: argument(z.boolean().optional(), "Print what would be sent, and send nothing", {
    brief: "Only size and cost",
  }),
  workspace,
  format: argument(
    z.enum(["sarif", "github", "gitlab", "markdown"]).optional(),
    "Print the findings for a CI system, or for a comment",
    { brief: "", placeholder: "name" },
  ),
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
    runsInCi: true,
  },
  tool: {
    description:
      "Have Gemini review a git change, by default the uncommitted work. Each finding's quote is checked.",
    annotations: { readOnlyHint: true, openWorldHint: true },
  },
  async run(args, face) {
    requireOneOf(args, ["base", "staged", "commit", "run"], "what to review");
    requireOneOf(args, ["model", "models"], "who reviews");
    requireOneOf(args, ["dryRun", "format"], "the output");
    const { workspace, stored } = args.run
      ? await (await import("./stored-change.ts")).storedChange(args.run, args.workspace, face)
      : { workspace: face.workspace(args.workspace), stored: undefined };
    const request = { ...args, stored };
    if (args.dryRun) {
      const { dryRun, presentDryRun } = await import("./dry-run.ts");
      const { inDryRun } = await import("../dry-run.ts");
      const options = { kind: "review", workspace, maxCost: args.maxCost };
      const unsent = await inDryRun(face, options, (run) => dryRun(request, run));
      return face.show(unsent, presentDryRun(unsent, face.by));
    }
    const { review } = await import("./index.ts");
    const { presentReview, uncountedNotice } = await import("./present.ts");
    const { reviewFormatter } = await import("./annotations.ts");
    return face.record({
      workspace,
      prompt: args.focus,
      maxCost: args.maxCost,
      async work(run) {
        const result = await review(request, run);
        run.notify(uncountedNotice(result, args.failOn));
        return result;
      },
      present: (result) => presentReview(result, args.failOn),
      format: args.format && (await reviewFormatter(args.format, workspace, face)),
    });
  },
});
