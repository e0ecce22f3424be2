import type { Report } from "../../gate/report.ts";
import { delegateArguments } from "../../tasks/arguments.ts";
import { defineTool } from "../tool.ts";

export const delegate = defineTool({
  name: "delegate",
  description:
    "Have Gemini do a task on a disposable copy. Returns gravlock's own verdict, what the tests showed and the diff. The user's files change only through apply.",
  arguments: delegateArguments,
  // It runs an agent and commands, which is more than reading, even though the user's files stay as they are.
  annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: true },
  async run(request, open) {
    const [call, { runTask }, task, { presentDelegation }] = await Promise.all([
      open(),
      import("../run-task.ts"),
      import("../../tasks/delegate/index.ts"),
      import("../../tasks/delegate/present.ts"),
    ]);
    return runTask(call, {
      kind: "delegate",
      workspace: request.workspace,
      prompt: request.task,
      work: (run) => task.delegate({ ...request, by: "caller" }, run),
      present: (delegation) => presentDelegation(delegation, nextStep(delegation)),
    });
  },
});

function nextStep({ change, delivery }: Report): string | undefined {
  if (change === null) return undefined;
  if (delivery === "needs_review") return `Only the user can release it, with: gravlock queue show ${change}`;
  if (delivery === "partial")
    return `The change is not applied. To land it, call apply with id="${change}" and allowPartial.`;
  const isDeliverable = delivery === "verified" || delivery === "unverified";
  return `The change is not applied.${isDeliverable ? ` To land it, call apply with id="${change}".` : ""}`;
}
