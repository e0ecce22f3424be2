import type { Command } from "commander";
import { emptyReport } from "../../gate/report.ts";
import { verifyArguments } from "../../tasks/arguments.ts";
import { verify } from "../../tasks/verify/index.ts";
import { presentVerification } from "../../tasks/verify/present.ts";
import { addTaskOptions, parseOptions } from "../options.ts";
import { runTask } from "../run-task.ts";
import { EXIT, type Shell } from "../shell.ts";

export function register(program: Command, shell: Shell): void {
  addTaskOptions(program.command("verify"), verifyArguments)
    .description("Show by its tests whether a git change works, by default the uncommitted work")
    .action(async (options: object) => {
      const request = parseOptions(verifyArguments, options);
      await runTask(shell, {
        kind: "verify",
        workspace: shell.workspace(request.workspace),
        work: (run) => verify({ ...request, by: "command line" }, run),
        present: presentVerification,
        ifFailed(error) {
          const { delivery, proof, reason, files, verify } = emptyReport(error);
          return { delivery, proof, reason, files, verify, accepted: false };
        },
        status({ accepted, delivery }) {
          if (accepted) return EXIT.done;
          return delivery === "unverified" ? EXIT.held : EXIT.failed;
        },
      });
    });
}
