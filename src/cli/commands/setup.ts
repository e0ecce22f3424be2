import type { Command } from "commander";
import { backendOption, jsonOption, rootOption } from "../options.ts";
import type { Shell } from "../shell.ts";

export function register(program: Command, shell: Shell): void {
  program
    .command("setup")
    .description("Connect an assistant to gravlock")
    .argument(
      "[client]",
      "claude-code, codex, cursor, vscode or claude-desktop (default: choose from those found)",
    )
    .option("--dry-run", "Show what would change, and change nothing")
    .option("-y, --yes", "Ask nothing, and agree to everything")
    .addOption(backendOption())
    .addOption(rootOption())
    .addOption(jsonOption())
    .action(async (client: string | undefined, options: { dryRun?: boolean; yes?: boolean }) =>
      (await import("../setup.ts")).setupCommand(shell, client, options),
    );
}
