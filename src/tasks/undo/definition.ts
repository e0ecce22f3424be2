import { z } from "zod";
import { expandPath } from "../../core/folders.ts";
import { changeArguments } from "../common-arguments.ts";
import { defineTask } from "../task.ts";

export const undoTask = defineTask({
  name: "undo",
  arguments: z.object(changeArguments),
  command: { description: "Take an applied change out again, all or nothing", positional: "id" },
  async run({ id, workspace }, { services, roots, signal, show }) {
    const { undoChange } = await import("../apply/index.ts");
    const { presentWritten } = await import("../apply/present.ts");
    const request = { run: id, workspace: workspace && expandPath(workspace, services.host), roots, signal };
    const undone = await undoChange(services, request);
    return show(undone, { blocks: [presentWritten(undone)] });
  },
});
