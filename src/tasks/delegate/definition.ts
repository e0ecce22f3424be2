import { z } from "zod";
import { APPROVAL_MODES } from "../../core/runtime.ts";
import {
  checkArguments,
  files,
  maxCost,
  model,
  models,
  optionalText,
  requireOneOf,
  workspace,
} from "../common-arguments.ts";
import { argument, defineTask, type Face } from "../task.ts";

const MAX_CANDIDATES = 8;

const fields = z.object({
  task: argument(optionalText, "What to do. Piped input is attached to it, or is the task if there is none", {
    brief: "What to do; @file works",
  }),
  from: argument(optionalText, "Go on from this run and its change; with no task, resume it", {
    brief: "Run to go on from, or resume",
    placeholder: "run",
  }),
  bestOf: argument(
    z.int().min(2).max(MAX_CANDIDATES).optional(),
    "Run this many candidates, and keep the best",
    {
      brief: "",
    },
  ),
  ...checkArguments,
  attempts: argument(z.int().min(1).max(10).default(2), "Tries in all, while the check fails"),
  approvalMode: argument(
    z.enum(APPROVAL_MODES).optional(),
    "How much the agent may do; over MCP, no more than the user's config grants",
    { brief: "No more than the user's config grants", placeholder: "mode" },
  ),
  files,
  model,
  models: argument(
    models.optional(),
    "Run a candidate on each of these models, such as pro,flash, and keep the best",
    {
      brief: "Candidates, such as pro,flash",
      placeholder: "a,b",
    },
  ),
  maxCost,
  workspace,
  apply: argument(z.boolean().optional(), "Apply the change if it is verified", { only: "command" }),
});
const delegateArguments = fields.refine(({ task, from }) => task ?? from, {
  path: ["task"],
  error: "must not be blank",
});
export type DelegateArguments = z.infer<typeof delegateArguments>;

export const delegateTask = defineTask({
  name: "delegate",
  arguments: delegateArguments,
  command: {
    description: "Have an agent do a task on a disposable copy, and check the result",
    positional: "task",
    piped: true,
    optionalWith: "from",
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
    requireOneOf(args, ["model", "models"], "the model");
    const from = args.from === undefined ? undefined : await runNamed(args.from, args.workspace, face);
    const request = { ...args, from, pasted: face.pasted, by: face.by };
    return face.record({
      workspace: face.workspace(args.workspace ?? from?.workspace ?? undefined),
      from: from?.id,
      prompt: args.task,
      maxCost: args.maxCost,
      work: (run) => delegate(request, run),
      present: (delegation) => presentDelegation(delegation, request),
    });
  },
});

async function runNamed(name: string, folder: string | undefined, face: Face) {
  const { findRun } = await import("../../runs/stored.ts");
  const workspace = name === "last" ? face.workspace(folder) : undefined;
  return findRun(await face.services.ledger(), name, { workspace, roots: face.roots });
}
