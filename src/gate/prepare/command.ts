import type { Step } from "../../core/actions.ts";
import { type ErrorCode, GravlockError } from "../../core/errors.ts";
import type { Hearing, Prepared } from "./hearing.ts";

const COMMAND_NOT_FOUND = 127;
const MAX_QUOTED_CHARS = 300;

export async function prepareCommand(
  step: Extract<Step, { kind: "command" }>,
  hearing: Hearing,
): Promise<Prepared> {
  const { findings, setting } = hearing;
  const { place, paths, workspace, sandbox } = setting;
  const cwd = hearing.locate(step.cwd ?? ".").relative;
  // A command is about its folder only when that is why it was refused.
  findings.path = undefined;
  const inFolder = (folder: string) => ({ command: paths.inCommand(step.command, folder), cwd });
  hearing.permit({ kind: "command", ...inFolder(workspace), sandboxed: Boolean(await sandbox()) });
  return {
    async perform() {
      const ran = await place.run((folder) => ({ ...inFolder(folder), timeoutMs: step.timeoutMs }));
      const { exitCode, stdout, stderr, timedOut, truncated, note } = ran;
      findings.exitCode = exitCode;
      const result = {
        stdout,
        stderr,
        exit_code: exitCode,
        ...(truncated && { truncated }),
        ...(note && { note }),
      };
      if (exitCode === null) throw new Unfinished(timedOut ? "timeout" : "too_large", result);
      if (exitCode === COMMAND_NOT_FOUND) throw new Unfinished("not_found", result);
      return result;
    },
  };
}

/** A command that started and did not get to do its work. The model is still shown what it printed. */
export class Unfinished extends GravlockError {
  readonly result: Record<string, unknown>;

  constructor(code: ErrorCode, result: { stderr: string }) {
    const lastLine = result.stderr.trimEnd().split("\n").at(-1) ?? "";
    const reason = `The command did not run to its end: ${lastLine.slice(-MAX_QUOTED_CHARS)}`;
    super(code, reason, "Try another, or one that does less.");
    this.result = result;
  }
}
