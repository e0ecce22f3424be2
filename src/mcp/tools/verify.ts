import { verifyArguments } from "../../tasks/arguments.ts";
import { defineTool } from "../tool.ts";

export const verify = defineTool({
  name: "verify",
  description:
    "Prove that a git change works, by default the uncommitted work: runs the tests on a copy, with and without it. Uses no model.",
  arguments: verifyArguments,
  // It runs commands, which is more than reading, even though the user's files stay as they are.
  annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  async run(request, open) {
    const [call, { runTask }, task, { presentVerification }] = await Promise.all([
      open(),
      import("../run-task.ts"),
      import("../../tasks/verify/index.ts"),
      import("../../tasks/verify/present.ts"),
    ]);
    return runTask(call, {
      kind: "verify",
      workspace: request.workspace,
      work: (run) => task.verify({ ...request, by: "caller" }, run),
      present: presentVerification,
    });
  },
});
