import { Command, CommanderError } from "commander";
import { GravlockError } from "../core/errors.ts";
import type { Host } from "../core/host.ts";
import { VERSION } from "../core/version.ts";
import { COMMANDS } from "./commands/index.ts";
import { refuseBlankOptions, refuseStrayFiles } from "./options.ts";
import { EXIT, Shell } from "./shell.ts";

/** Runs one command line and gives its exit status. */
export async function runProgram(args: readonly string[], host: Host, signal: AbortSignal): Promise<number> {
  const end = args.indexOf("--");
  const shell = new Shell(host, signal, (end === -1 ? args : args.slice(0, end)).includes("--json"));
  const program = new Command("gravlock")
    .description("Hands work to Google's agents and checks what comes back.")
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .hook("preAction", (_, command) => {
      refuseBlankOptions(command);
      refuseStrayFiles(command, host.cwd);
      shell.useFlags(command.optsWithGlobals());
    });
  try {
    // Only help and a slip of the fingers need every command's code.
    const wanted = COMMANDS.filter(({ names }) => names.includes(args[0] ?? ""));
    for (const { load } of wanted.length > 0 ? wanted : COMMANDS) (await load()).register(program, shell);
    await program.parseAsync(withImpliedServe(args), { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) shell.fail(error);
    else if (error.code === "commander.help" && error.exitCode !== 0 && args.length > 0)
      shell.status = EXIT.usage;
    else if (!/^commander\.(help|version)/.test(error.code)) shell.fail(badUsage(error, program, args));
  } finally {
    await shell.close();
  }
  return shell.status;
}

/** `gravlock --root DIR` in a client's config means the server, as `gravlock` alone does. */
function withImpliedServe(args: readonly string[]): readonly string[] {
  return !process.stdin.isTTY && /^--(root|backend)\b/.test(args[0] ?? "") && args.every(isNoCommand)
    ? ["serve", ...args]
    : args;
}

function isNoCommand(word: string): boolean {
  return COMMANDS.every(({ names }) => !names.includes(word));
}

function badUsage(error: CommanderError, program: Command, args: readonly string[]): GravlockError {
  const command = program.commands.find((one) => one.name() === args[0]);
  const reason = error.message
    .replace(/^error: (.)/, (_, first) => first.toUpperCase())
    .replace(/(?<![.)])$/, ".");
  return new GravlockError(
    "invalid_usage",
    reason,
    `See \`gravlock ${command ? `${command.name()} ` : ""}--help\`.`,
  );
}
