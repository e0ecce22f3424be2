import { z } from "zod";
import { changeArguments } from "../common-arguments.ts";
import { namedChange } from "../named-change.ts";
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
  async run(args, face) {
    const { by, services, show } = face;
    const { applyChange } = await import("./index.ts");
    const { presentWritten } = await import("./present.ts");
    const applied = await applyChange(services, {
      ...(await namedChange(face, args)),
      by: by === "caller" ? by : "user",
      allowPartial: args.allowPartial,
    });
    const footer = `To reverse it${by === "caller" ? `, call undo with id="${applied.run}".` : `: gravlock undo ${applied.run}`}`;
    return show(applied, { blocks: [presentWritten(applied)], footer });
  },
});
