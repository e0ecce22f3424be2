import { reviewArguments } from "../../tasks/arguments.ts";
import { defineTool } from "../tool.ts";

export const review = defineTool({
  name: "review",
  description:
    "Have Gemini review a git change, by default the uncommitted work. Each finding's quote is checked against the file.",
  arguments: reviewArguments,
  annotations: { readOnlyHint: true, openWorldHint: true },
  async run(request, open) {
    const [call, { runTask }, task, { presentReview }] = await Promise.all([
      open(),
      import("../run-task.ts"),
      import("../../tasks/review/index.ts"),
      import("../../tasks/review/present.ts"),
    ]);
    const { workspace, focus: prompt } = request;
    const work = task.review.bind(undefined, request);
    return runTask(call, { kind: "review", workspace, prompt, work, present: presentReview });
  },
});
