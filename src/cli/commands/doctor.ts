import type { Command } from "commander";
import { backendOption, jsonOption, rootOption } from "../options.ts";
import type { Shell } from "../shell.ts";

export function register(program: Command, shell: Shell): void {
  program
    .command("doctor")
    .description("Show what works on this machine, and how to fix what does not")
    .option("--live", "Also spend six calls on testing the active backend")
    .addOption(backendOption())
    .addOption(rootOption())
    .addOption(jsonOption())
    .action(async (options: { live?: boolean }) =>
      (await import("../doctor.ts")).doctorCommand(shell, options),
    );
}
