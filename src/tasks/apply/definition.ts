import { z } from "zod";
import { changeArguments, optionalText } from "../common-arguments.ts";
import { namedChange } from "../named-change.ts";
import { argument, defineTask } from "../task.ts";

export const applyTask = defineTask({
  name: "apply",
  arguments: z.object({
    ...changeArguments,
    branch: argument(optionalText, "Commit it on this new branch, and leave your files alone", {
      brief: "Commit to this new git branch instead",
      placeholder: "name",
    }),
    allowPartial: argument(z.boolean().default(false), "Accept a partial change", { only: "tool" }),
    noVerify: argument(z.boolean().optional(), "Do not check it again if the workspace has changed", {
      brief: "",
    }),
  }),
  command: { description: "Write a run's change into your files, all or nothing", positional: "id" },
  tool: {
    description: "Write a stored change into the user's files, all or nothing.",
    annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  },
  async run(args, face) {
    const { applyIfChecked, recheckOf } = await import("./index.ts");
    const { presentApplied, presentCommitted } = await import("./present.ts");
    const { allowPartial, noVerify, branch } = args;
    const by = face.by === "caller" ? face.by : "user";
    const request = { ...(await namedChange(face, args)), by, allowPartial, noVerify } as const;
    if (branch !== undefined) {
      const { commitIfChecked } = await import("./branch.ts");
      const tried = await commitIfChecked(face.services, { ...request, branch });
      return "stale" in tried
        ? face.record({
            ...recheckOf(tried, { ...request, branch }, commitIfChecked),
            present: presentCommitted,
          })
        : face.show(tried, presentCommitted(tried));
    }
    const tried = await applyIfChecked(face.services, request);
    return "stale" in tried
      ? face.record({
          ...recheckOf(tried, request, applyIfChecked),
          present: (applied) => presentApplied(applied, face.by),
        })
      : face.show(tried, presentApplied(tried, face.by));
  },
});
