import { z } from "zod";
import { checkArguments, optionalText, workspace } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";

const verifyArguments = z.object({
  base: argument(optionalText, "Everything since the merge base with this git ref", {
    brief: "All since the merge base with this ref",
    placeholder: "ref",
  }),
  staged: argument(z.boolean().default(false), "The staged changes only", { brief: "Staged changes only" }),
  ...checkArguments,
  workspace,
  format: argument(
    z.enum(["github", "markdown"]).optional(),
    "Print the verdict for GitHub Actions, or for a comment",
    { brief: "", placeholder: "name" },
  ),
});
export type VerifyArguments = z.infer<typeof verifyArguments>;

export const verifyTask = defineTask({
  name: "verify",
  arguments: verifyArguments,
  command: {
    description: "Show by its tests whether a git change works, by default the uncommitted work",
    settings: ["root"],
    runsInCi: true,
    ifFailed: async (error) => (await import("./present.ts")).failedVerification(error),
  },
  tool: {
    description:
      "Prove that a git change works, by default the uncommitted work: runs the tests on a copy, with and without it. Uses no model.",
    // It runs commands, which is more than reading, even though the user's files stay as they are.
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  },
  async run(args, face) {
    const { verify } = await import("./index.ts");
    const { presentVerification } = await import("./present.ts");
    const { verificationFormatter } = await import("./annotations.ts");
    return face.record({
      workspace: face.workspace(args.workspace),
      work: (run) => verify({ ...args, by: face.by }, run),
      present: presentVerification,
      format: args.format && verificationFormatter(args.format),
    });
  },
});
