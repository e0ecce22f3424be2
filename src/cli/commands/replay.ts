import { createReadStream } from "node:fs";
import { win32 } from "node:path";
import { type Command, Option } from "commander";
import { z } from "zod";
import { unlessAborted } from "../../core/abort.ts";
import { DIALECT_NAMES } from "../../core/actions.ts";
import { errnoOf, GravlockError, toGravlockError } from "../../core/errors.ts";
import { expandPath } from "../../core/folders.ts";
import { readExpected } from "../../formats/replay/expected.ts";
import { readLog } from "../../formats/replay/log.ts";
import { type ReplayInput, readSource } from "../../formats/replay/source.ts";
import { emptyReport } from "../../gate/report.ts";
import { presentReplay } from "../../tasks/replay/present.ts";
import { GATE_MODES, jsonOption, parseOptions, workspaceOption } from "../options.ts";
import { EXIT, type Shell } from "../shell.ts";
import { exitStatusOf, nextCommand } from "../verdict.ts";

const replayOptions = z.object({
  workspace: z.string().optional(),
  dialect: z.enum(DIALECT_NAMES).optional(),
  // Windows' rule takes the absolute paths of both kinds of system.
  recordedRoot: z.string().refine(win32.isAbsolute, "must be an absolute path").optional(),
  mode: z.enum(GATE_MODES).optional(),
  verify: z.string().trim().optional(),
  expect: z.string().optional(),
  against: z.enum(DIALECT_NAMES).optional(),
});
type ReplayOptions = z.infer<typeof replayOptions>;

export function register(program: Command, shell: Shell): void {
  program
    .command("replay")
    .description("Run a recorded agent's tool calls through the gate, and judge the result")
    .argument(
      "<file>",
      "{name, args} lines, Interaction JSON or its stream, or an agy transcript; - is stdin",
    )
    .addOption(workspaceOption())
    .addOption(
      new Option("--dialect <name>", "The calls' vocabulary (default: by the log)").choices(DIALECT_NAMES),
    )
    .option("--recorded-root <path>", "Where the workspace was when the log was recorded")
    .addOption(
      new Option("--mode <mode>", "Run nothing, run on a copy (the default), or run in place").choices(
        GATE_MODES,
      ),
    )
    .option("--verify <command>", "The check that the change has to pass")
    .option("--expect <file>", "Compare the calls' steps with these, in shadow mode")
    .addOption(
      new Option("--against <name>", "Compare with this dialect's reading, in shadow mode").choices(
        DIALECT_NAMES,
      ),
    )
    .addOption(jsonOption())
    .action((file: string, options: object) =>
      replayCommand(shell, file, parseOptions(replayOptions, options)),
    );
}

async function replayCommand(shell: Shell, file: string, options: ReplayOptions): Promise<void> {
  const mode = modeOf(options);
  if (file === "-" && options.expect === "-")
    throw new GravlockError("invalid_usage", "The log and --expect cannot both be stdin.", "Name a file.");
  const workspace = shell.workspace(options.workspace);
  const inputs = await readInputs(shell, file, options.expect).catch((thrown) => {
    shell.fail(thrown, emptyReport(toGravlockError(thrown)));
  });
  if (!inputs) return;

  const [{ runTask }, { replay }] = await Promise.all([
    import("../run-task.ts"),
    import("../../tasks/replay/index.ts"),
  ]);
  await runTask(shell, {
    kind: "replay",
    workspace,
    work: (run) => replay({ ...options, ...inputs, mode }, run),
    present: (report) => presentReplay(report, nextCommand(report, mode === "live")),
    ifFailed: emptyReport,
    status: (report) => (report.differences?.length ? EXIT.failed : exitStatusOf(report)),
  });
}

function modeOf({ mode, expect, against, verify }: ReplayOptions): (typeof GATE_MODES)[number] {
  const compares = expect !== undefined || against !== undefined;
  const chosen = mode ?? (compares ? "shadow" : "stage");
  if (compares && chosen !== "shadow")
    throw new GravlockError("invalid_usage", "--expect and --against need shadow mode.", "Leave out --mode.");
  if (verify !== undefined && chosen === "shadow")
    throw new GravlockError(
      "invalid_usage",
      "Shadow mode runs nothing, not even a check.",
      "Leave out --verify.",
    );
  return chosen;
}

async function readInputs(shell: Shell, file: string, expect: string | undefined) {
  const log = readLog(await open(shell, file));
  return { log, expected: expect === undefined ? undefined : readExpected(await open(shell, expect)) };
}

async function open(shell: Shell, file: string): Promise<ReplayInput> {
  const reading =
    file === "-"
      ? readSource("stdin", process.stdin)
      : readSource(file, createReadStream(expandPath(file, shell.host)));
  return unlessAborted(reading, shell.signal).catch((error) => {
    if (errnoOf(error) === "ENOENT")
      throw new GravlockError("not_found", `There is no file ${file}.`, "Check the path.");
    if (errnoOf(error) === "EISDIR")
      throw new GravlockError("invalid_input", `${file} is a folder.`, "Name a file in it.");
    throw error;
  });
}
