import { z } from "zod";
import { changeArguments } from "../common-arguments.ts";
import { namedChange } from "../named-change.ts";
import { defineTask } from "../task.ts";

export const undoTask = defineTask({
  name: "undo",
  arguments: z.object(changeArguments),
  command: { description: "Take an applied change out again, all or nothing", positional: "id" },
  tool: {
    description: "Take an applied change out again.",
    annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  },
  async run(args, face) {
    const { undoChange } = await import("../apply/index.ts");
    const { presentWritten } = await import("../apply/present.ts");
    const undone = await undoChange(face.services, { ...(await namedChange(face, args)), by: face.by });
    return face.show(undone, { blocks: [presentWritten(undone)] });
  },
});
