import type { Command } from "commander";
import { z } from "zod";
import { emptyReport } from "../../gate/report.ts";
import { delegateArguments } from "../../tasks/arguments.ts";
import { delegate } from "../../tasks/delegate/index.ts";
import { presentDelegation } from "../../tasks/delegate/present.ts";
import { addTaskOptions, parseOptions } from "../options.ts";
import { runTask } from "../run-task.ts";
import { EXIT, type Shell } from "../shell.ts";
import { readPrompt } from "../stdin.ts";
import { exitStatusOf, nextCommand } from "../verdict.ts";

const delegateOptions = delegateArguments.extend({ apply: z.boolean().default(false) });

export function register(program: Command, shell: Shell): void {
  addTaskOptions(program.command("delegate"), delegateArguments, "task")
    .description("Have an agent do a task on a disposable copy, and check the result")
    .argument("[task...]", "What to do. Piped input is attached to it, or is the task if there is none")
    .option("--apply", "Land the change if it is verified")
    .action(async (words: string[], options: object) => {
      const { prompt, pasted } = await readPrompt(shell, words);
      const request = parseOptions(delegateOptions, { ...options, task: prompt });
      await runTask(shell, {
        kind: "delegate",
        workspace: shell.workspace(request.workspace),
        prompt,
        work: (run) => delegate({ ...request, pasted, by: "command line" }, run),
        present(result) {
          const next = nextCommand(result, result.applied);
          return presentDelegation(result, result.applied ? `Applied. ${next}` : next);
        },
        ifFailed: emptyReport,
        status: (result) =>
          exitStatusOf(result, true) || (request.apply && !result.applied ? EXIT.failed : EXIT.done),
      });
    });
}
