import type { Command } from "commander";
import { expandPath } from "../../core/folders.ts";
import { presentLanded } from "../../tasks/apply/present.ts";
import { jsonOption, landingOption } from "../options.ts";
import type { Shell } from "../shell.ts";

const DIRECTIONS = {
  apply: "Write a run's change into your files, all or nothing",
  undo: "Take an applied change out again, all or nothing",
};

export function register(program: Command, shell: Shell): void {
  for (const [name, description] of Object.entries(DIRECTIONS)) {
    program
      .command(name)
      .description(description)
      .argument("<run>", "The run's id, or a unique start of it")
      .addOption(landingOption())
      .addOption(jsonOption())
      .action(async (run: string, { workspace }: { workspace?: string }) => {
        const { applyChange, undoChange } = await import("../../tasks/apply/index.ts");
        const { services, host, signal } = shell;
        const request = { run, workspace: workspace && expandPath(workspace, host), signal };
        const landed =
          name === "apply"
            ? await applyChange(services, { ...request, by: "user" })
            : await undoChange(services, request);
        shell.notify(landed.notices);
        shell.result(landed, presentLanded(landed));
        if (!shell.json && landed.state === "applied")
          shell.say(`To reverse it: gravlock undo ${landed.run}`);
      });
  }
}
