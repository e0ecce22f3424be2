import { stripVTControlCharacters } from "node:util";
import { MIB } from "../../core/limits.ts";
import { duration, size } from "../../core/wording.ts";
import type { Launch } from "../../system/child.ts";
import { type Captured, capture } from "../../system/output.ts";
import { stopOnAbort } from "../../system/system.ts";
import type { SecretRules } from "../../workspace/secrets.ts";
import type { CommandScope } from "./scope.ts";

export interface CommandResult {
  /** `null` if it did not end by itself. The last line of `stderr` then says why. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  timedOut: boolean;
  /** The start of a stream is missing. */
  truncated: boolean;
}

/** Of each stream, from its end, where a failure is explained. */
const MAX_KEPT_CHARS = 64 * 1024;
/** Redacted and then dropped, so that the cut cannot leave the unrecognisable half of a secret. */
const MARGIN_CHARS = 16 * 1024;
const MAX_PRINTED_BYTES = 64 * MIB;

/** Runs a launch until it ends, runs out of time, prints without end or is cancelled. */
export async function supervise(
  launch: Launch,
  timeoutMs: number,
  scope: CommandScope,
  onOutput?: (chunk: Buffer, stream: "stdout" | "stderr") => void,
): Promise<CommandResult> {
  const { system, secrets, signal } = scope;
  signal?.throwIfAborted();
  const child = await system.start(launch);
  const reasons = {
    time: `after ${duration(timeoutMs)}`,
    output: `after ${size(MAX_PRINTED_BYTES)} of output`,
  };
  let stopped: keyof typeof reasons | undefined;
  const stop = (reason: keyof typeof reasons) => {
    stopped ??= reason;
    void child.stop();
  };
  const timer = setTimeout(stop, timeoutMs, "time");
  const forget = stopOnAbort(child, signal);
  let printed = 0;
  const tailOf = (name: "stdout" | "stderr") => {
    const tail = capture(child[name], MAX_KEPT_CHARS + MARGIN_CHARS, "tail");
    child[name].on("data", (chunk: Buffer) => {
      onOutput?.(chunk, name);
      printed += chunk.length;
      if (printed > MAX_PRINTED_BYTES) stop("output");
    });
    return tail;
  };
  child.stdin.end();
  const [exit, out, err] = await Promise.all([child.exited, tailOf("stdout"), tailOf("stderr")]);
  clearTimeout(timer);
  forget();
  signal?.throwIfAborted();

  const [stdout, stderr] = [await shown(out, secrets), await shown(err, secrets)];
  const ending = stopped ? `stopped ${reasons[stopped]}` : exit.signal && `ended by ${exit.signal}`;
  return {
    exitCode: stopped ? null : exit.code,
    stdout: stdout.text,
    stderr: ending ? `${stderr.text}\n[The command was ${ending}.]`.trimStart() : stderr.text,
    timedOut: stopped === "time",
    truncated: stdout.isCut || stderr.isCut,
  };
}

async function shown(
  { text, dropped }: Captured,
  secrets: SecretRules,
): Promise<{ text: string; isCut: boolean }> {
  // Colour codes go first: grep puts them in the middle of a secret.
  const redacted = (await secrets.redact(stripVTControlCharacters(text))).text;
  if (dropped === 0 && redacted.length <= MAX_KEPT_CHARS) return { text: redacted, isCut: false };
  const tail = redacted.slice(dropped > 0 ? MARGIN_CHARS : 0).slice(-MAX_KEPT_CHARS);
  return { text: `[Earlier output is left out.]\n${tail.replace(/^\p{Surrogate}/u, "")}`, isCut: true };
}
