import { appendFileSync } from "node:fs";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { defuse } from "../present/ci/defuse.ts";
import type { Formatted } from "../present/ci/index.ts";
import type { Shell } from "./shell.ts";
import { printable } from "./terminal.ts";

/** Any workflow commands in it are our own, so it goes out as it is. */
export function printFormatted(shell: Shell, { text, summary }: Formatted): void {
  process.stdout.write(printable(text, process.stdout));
  const file = shell.host.env.GITHUB_STEP_SUMMARY;
  if (!summary || !file) return;
  try {
    // A blank line first ends whatever an earlier command of the step left open.
    appendFileSync(file, `\n${summary}`);
  } catch (error) {
    shell.notify([`The job's summary was not written. ${toGravlockError(error).message}`]);
  }
}

/** For text that would be spoilt by any escaping, such as a patch. */
export function printExactly(shell: Shell, output: string | Uint8Array): void {
  const text = shell.isLogged ? Buffer.from(output).toString() : "";
  if (defuse(text) !== text) {
    const reason = "The output holds text that GitHub Actions would run as a workflow command.";
    throw new GravlockError("unsupported", reason, "Redirect it to a file.");
  }
  process.stdout.write(output);
}
