import { z } from "zod";
import { maxCost, model, optionalText, words, workspace } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";

const METHODOLOGIES = ["divergent", "convergent", "scamper", "design-thinking", "lateral", "auto"] as const;

const brainstormArguments = z.object({
  prompt: argument(
    words,
    "The challenge. Piped input is attached to it, or is the challenge if there is none",
    {
      brief: "The challenge; @file works",
    },
  ),
  model,
  methodology: argument(z.enum(METHODOLOGIES).default("auto"), "The way of thinking", {
    brief: "",
    placeholder: "name",
  }),
  domain: argument(optionalText, "The field, such as databases"),
  constraints: argument(optionalText, "What every idea must respect", { brief: "" }),
  existingContext: argument(optionalText, "Background, and what was tried"),
  ideaCount: argument(z.int().positive().default(12), "How many ideas", { brief: "" }),
  includeAnalysis: argument(z.boolean().default(true), "Score each idea"),
  maxCost,
  workspace,
});
export type BrainstormArguments = z.infer<typeof brainstormArguments>;

export const brainstormTask = defineTask({
  name: "brainstorm",
  arguments: brainstormArguments,
  command: {
    description: "Come up with ideas for a challenge",
    positional: "prompt",
    piped: true,
    settings: ["backend", "root"],
  },
  tool: {
    description: "Get ideas for a challenge from Gemini.",
    annotations: { readOnlyHint: true, openWorldHint: true },
  },
  async run(args, face) {
    const { brainstorm } = await import("./index.ts");
    const { presentAnswer } = await import("../ask/present.ts");
    return face.record({
      workspace: face.workspace(args.workspace),
      prompt: args.prompt,
      maxCost: args.maxCost,
      streams: true,
      work: (run) => brainstorm({ ...args, pasted: face.pasted }, run),
      present: presentAnswer,
    });
  },
});
