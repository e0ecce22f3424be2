import { z } from "zod";
import { expandPath } from "../../core/folders.ts";
import { changeArguments } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";

export const applyTask = defineTask({
  name: "apply",
  arguments: z.object({
    ...changeArguments,
    allowPartial: argument(z.boolean().default(false), "Accept a partial change", { only: "tool" }),
  }),
  command: { description: "Write a run's change into your files, all or nothing", positional: "id" },
  tool: {
    description: "Write a stored change into the user's files, all or nothing.",
    annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  },
  async run({ id, workspace, allowPartial }, { by, services, roots, signal, show }) {
    const { applyChange } = await import("./index.ts");
    const { presentWritten } = await import("./present.ts");
    const applied = await applyChange(services, {
      run: id,
      workspace: workspace && expandPath(workspace, services.host),
      by: by === "caller" ? by : "user",
      roots,
      allowPartial,
      signal,
    });
    const footer = `${by === "caller" ? "The user can reverse it with" : "To reverse it"}: gravlock undo ${applied.run}`;
    return show(applied, { blocks: [presentWritten(applied)], footer });
  },
});
