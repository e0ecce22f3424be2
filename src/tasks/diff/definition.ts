import { z } from "zod";
import { changeArguments } from "../common-arguments.ts";
import { namedChange } from "../named-change.ts";
import { defineTask } from "../task.ts";

export const diffTask = defineTask({
  name: "diff",
  arguments: z.object(changeArguments),
  command: { description: "Print a run's change as a patch that git apply takes", positional: "id" },
  tool: {
    description: "Show a stored run: task, verdict, state and diff.",
    annotations: { readOnlyHint: true, openWorldHint: false },
  },
  async run(args, face) {
    const { viewChange } = await import("./index.ts");
    const { presentView } = await import("./present.ts");
    const { by, services, stdout } = face;
    const view = await viewChange(services, { ...(await namedChange(face, args)), by, stdout });
    return face.show(view, presentView(view, by));
  },
});
