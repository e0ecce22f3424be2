import type { Command } from "commander";
import { backendOption, rootOption } from "../options.ts";
import type { Shell } from "../shell.ts";

export function register(program: Command, shell: Shell): void {
  program
    .command("serve")
    .description("Serve MCP on stdio; the default when stdin is not a terminal")
    .addOption(rootOption())
    .addOption(backendOption())
    .action(async () => (await import("../../mcp/serve.ts")).serve(shell.host, shell.flags, shell.signal));
}
