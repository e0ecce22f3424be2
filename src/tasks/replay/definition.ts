import { win32 } from "node:path";
import { z } from "zod";
import { DIALECT_NAMES } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { GATE_MODES, optionalText, workspace } from "../common-arguments.ts";
import { argument, defineTask } from "../task.ts";

const dialect = z.enum(DIALECT_NAMES).optional();
// Windows' rule takes the absolute paths of both kinds of system.
const absolutePath = z.string().refine(win32.isAbsolute, "must be an absolute path");

const replayArguments = z.object({
  file: argument(
    z.string(),
    "{name, args} lines, Interaction JSON or its stream, or an agy transcript; - is stdin",
  ),
  workspace,
  dialect: argument(dialect, "The calls' vocabulary (default: by the log)", { placeholder: "name" }),
  recordedRoot: argument(absolutePath.optional(), "Where the workspace was when the log was recorded", {
    placeholder: "path",
  }),
  mode: argument(z.enum(GATE_MODES).optional(), "Run nothing, run on a copy (the default), or run in place", {
    placeholder: "mode",
  }),
  verify: argument(optionalText, "The check that the change has to pass", { placeholder: "command" }),
  expect: argument(z.string().optional(), "Compare the calls' steps with these, in shadow mode", {
    placeholder: "file",
  }),
  against: argument(dialect, "Compare with this dialect's reading, in shadow mode", { placeholder: "name" }),
});

export const replayTask = defineTask({
  name: "replay",
  arguments: replayArguments,
  command: {
    description: "Run a recorded agent's tool calls through the gate, and judge the result",
    positional: "file",
    ifFailed: async (error) => (await import("../../runs/report.ts")).emptyReport(error),
  },
  async run(args, face) {
    const mode = modeOf(args);
    const workspace = face.workspace(args.workspace);
    const inputs = await (await import("./inputs.ts")).readInputs(args.file, args.expect, face);
    const { replay } = await import("./index.ts");
    const { presentReplay } = await import("./present.ts");
    return face.record({
      workspace,
      work: (run) => replay({ ...args, ...inputs, mode }, run),
      present: (report) => presentReplay(report, face.by, mode === "live"),
    });
  },
});

function modeOf({ mode, expect, against, verify }: z.infer<typeof replayArguments>) {
  const compares = expect !== undefined || against !== undefined;
  const chosen = mode ?? (compares ? "shadow" : "stage");
  if (compares && chosen !== "shadow")
    throw new GravlockError("invalid_usage", "--expect and --against need shadow mode.", "Leave out --mode.");
  if (verify !== undefined && chosen === "shadow") {
    const reason = "Shadow mode runs nothing, not even a check.";
    throw new GravlockError("invalid_usage", reason, "Leave out --verify.");
  }
  return chosen;
}
