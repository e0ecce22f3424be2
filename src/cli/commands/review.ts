import type { Command } from "commander";
import { z } from "zod";
import { count } from "../../core/wording.ts";
import { reviewArguments } from "../../tasks/arguments.ts";
import { compareSeverity, SEVERITIES, type Severity } from "../../tasks/review/severity.ts";
import { addTaskOptions, parseOptions } from "../options.ts";
import { EXIT, type Shell } from "../shell.ts";

const reviewOptions = reviewArguments.extend({
  failOn: z
    .enum(SEVERITIES)
    .optional()
    .describe("Exit with 1 if a confirmed finding is this severe, or worse"),
});

export function register(program: Command, shell: Shell): void {
  addTaskOptions(program.command("review"), reviewOptions, "paths")
    .description("Review a git change, by default the uncommitted work")
    .argument("[paths...]", "Only these files or folders")
    .action((paths: string[], options: object) => reviewCommand(shell, { ...options, paths }));
}

async function reviewCommand(shell: Shell, options: object): Promise<void> {
  const { failOn, ...request } = parseOptions(reviewOptions, options);
  const [{ runTask }, { review }, { presentReview }] = await Promise.all([
    import("../run-task.ts"),
    import("../../tasks/review/index.ts"),
    import("../../tasks/review/present.ts"),
  ]);
  const fails = ({ severity }: { severity: Severity }) =>
    failOn !== undefined && compareSeverity(severity, failOn) <= 0;
  await runTask(shell, {
    kind: "review",
    workspace: shell.workspace(request.workspace),
    prompt: request.focus,
    async work(run) {
      const result = await review(request, run);
      const doubted = result.unconfirmed.filter(fails).length;
      if (doubted > 0)
        run.notify(
          `--fail-on does not count ${count(doubted, "unconfirmed finding")} at or above ${failOn}.`,
        );
      return result;
    },
    present: presentReview,
    status: ({ complete, findings }) => (complete && !findings.some(fails) ? EXIT.done : EXIT.failed),
  });
}
