import { z } from "zod";
import { APPROVAL_MODES } from "../../core/runtime.ts";
import { checkArguments, files, maxCost, model, words, workspace } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";

const delegateArguments = z.object({
  task: argument(words, "What to do. Piped input is attached to it, or is the task if there is none", {
    brief: "What to do; @file works",
  }),
  ...checkArguments,
  attempts: argument(z.int().min(1).max(10).default(2), "Tries in all, while the check fails"),
  approvalMode: argument(
    z.enum(APPROVAL_MODES).optional(),
    "How much the agent may do; over MCP, no more than the user's config grants",
    { brief: "No more than the user's config grants", placeholder: "mode" },
  ),
  files,
  model,
  maxCost,
  workspace,
  apply: argument(z.boolean().optional(), "Apply the change if it is verified", { only: "command" }),
});
export type DelegateArguments = z.infer<typeof delegateArguments>;

export const delegateTask = defineTask({
  name: "delegate",
  arguments: delegateArguments,
  command: {
    description: "Have an agent do a task on a disposable copy, and check the result",
    positional: "task",
    piped: true,
    settings: ["backend", "root"],
    ifFailed: async (error) => (await import("../../runs/report.ts")).emptyReport(error),
  },
  tool: {
    description:
      "Have Gemini do a task on a disposable copy. Returns gravlock's verdict, test results and the diff. The user's files change only through apply.",
    // It runs an agent and commands, which is more than reading, even though the user's files stay as they are.
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: true },
  },
  async run(args, face) {
    const { delegate } = await import("./index.ts");
    const { presentDelegation } = await import("./present.ts");
    const request = { ...args, pasted: face.pasted, by: face.by };
    return face.record({
      workspace: face.workspace(args.workspace),
      prompt: args.task,
      maxCost: args.maxCost,
      work: (run) => delegate(request, run),
      present: (delegation) => presentDelegation(delegation, request),
    });
  },
});
