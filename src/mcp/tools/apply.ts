import { z } from "zod";
import { defineTool } from "../tool.ts";

export const apply = defineTool({
  name: "apply",
  description: "Write a stored change into the user's files, all or nothing.",
  arguments: z.object({
    id: z.string().trim().describe("The id after change:"),
    allowPartial: z.boolean().default(false).describe("Accept a partial change"),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  async run({ id, allowPartial }, open) {
    const [{ services, roots, signal, notices }, { applyChange }, { presentLanded }, { namedIn }] =
      await Promise.all([
        open(),
        import("../../tasks/apply/index.ts"),
        import("../../tasks/apply/present.ts"),
        import("../../workspace/roots.ts"),
      ]);
    const landed = await applyChange(services, {
      run: id,
      by: "caller",
      roots: namedIn(roots),
      allowPartial,
      signal,
    });
    notices.push(...landed.notices);
    return { text: `${presentLanded(landed)}\nThe user can reverse it with: gravlock undo ${landed.run}` };
  },
});
