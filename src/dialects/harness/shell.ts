import type { z } from "zod";
import {
  background,
  because,
  folder,
  ignored,
  integer,
  noSandbox,
  optional,
  seconds,
  text,
  unsupported,
  words,
} from "../fields.ts";
import { type Meaning, spelled, tool } from "../tool.ts";
import { labelled } from "./labels.ts";

const SHELLS = ["bash", "sh", "shell"];
const PYTHONS = ["python", "python3"];

const shellOptions = {
  language: optional(
    text
      .toLowerCase()
      .refine(
        (language) => [...SHELLS, ...PYTHONS].includes(language),
        because("unsupported", "is neither shell nor Python"),
      ),
  ),
  Cwd: folder,
  timeout_seconds: optional(seconds).describe("Stop the command after this long."),
  timeout_ms: optional(integer(1)),
  timeout: unsupported("has no stated unit, unlike timeout_seconds"),
  // How long the harness waits before it lets the model carry on. We always wait for the end.
  WaitMsBeforeAsync: ignored,
  IsDaemon: background,
  RunPersistent: background,
  RequestedTerminalID: unsupported("asks for a terminal that outlives the call"),
  BypassSandbox: noSandbox,
};
const folderAliases = { cwd: "Cwd", working_dir: "Cwd" };

export const codeExecution = spelled(
  tool(labelled({ command: words.describe("The command line."), ...shellOptions }), (args) =>
    commandOf(args.command, args),
  ),
  { code: "command", cmd: "command", CommandLine: "command", ...folderAliases },
);

export const runCommand = spelled(
  tool(labelled({ CommandLine: words, ...shellOptions }), (args) => commandOf(args.CommandLine, args)),
  { code: "CommandLine", cmd: "CommandLine", command: "CommandLine", ...folderAliases },
);

function commandOf(code: string, args: z.infer<z.ZodObject<typeof shellOptions>>): Meaning {
  const isPython = PYTHONS.includes(args.language ?? "");
  const limits = [args.timeout_ms, args.timeout_seconds && Math.ceil(args.timeout_seconds * 1000)];
  const given = limits.filter((limit) => limit !== undefined);
  return {
    kind: "command",
    command: isPython ? `python3 -c '${code.replaceAll("'", "'\\''")}'` : code,
    cwd: args.Cwd,
    timeoutMs: given.length > 0 ? Math.min(...given) : undefined,
  };
}
