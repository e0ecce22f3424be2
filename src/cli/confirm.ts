import { GravlockError } from "../core/errors.ts";
import type { Shell } from "./shell.ts";

/** Shows a person what is at stake, and throws unless they then say yes. No is the default. */
export async function confirm(shell: Shell, question: string, stakes: string): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    const reason = "This needs a person's confirmation, and there is no terminal to ask in.";
    throw new GravlockError("permission_denied", reason, "Run it in a terminal, or confirm with --yes.");
  }
  const prompts = await import("@clack/prompts");
  shell.say(stakes);
  const { signal } = shell;
  const answer = await prompts.confirm({
    message: question,
    initialValue: false,
    output: process.stderr,
    signal,
  });
  if (answer !== true) throw new GravlockError("cancelled", "It was not confirmed.", "Nothing was changed.");
}
