import { fstatSync } from "node:fs";
import { unlessAborted } from "../core/abort.ts";
import { GravlockError } from "../core/errors.ts";
import { MIB } from "../core/limits.ts";
import { decodeText, undecodable } from "../core/text.ts";
import { size } from "../core/wording.ts";
import type { Pasted } from "../tasks/ask/index.ts";
import type { Shell } from "./shell.ts";

const MAX_STDIN_BYTES = 16 * MIB;
const QUIET_MS = 2000;

/** The words on the command line with any piped input beside them, or else that input as the prompt. */
export async function readPrompt(
  shell: Shell,
  words: readonly string[],
  { isOptional = false } = {},
): Promise<{ prompt: string; pasted: Pasted }> {
  const typed = words.join(" ");
  const isTyped = typed !== "" && typed !== "-";
  const needed = typed === "-" || (!isTyped && !isOptional);
  const piped = await readStdin(shell, { needed });
  if (isTyped) return { prompt: typed, pasted: piped === undefined ? [] : [{ name: "stdin", text: piped }] };
  if (piped !== undefined || !needed) return { prompt: piped ?? "", pasted: [] };
  throw new GravlockError("invalid_usage", "There is no prompt.", "Give it as an argument, or pipe it in.");
}

/**
 * What was piped in, if anything. A shell's pipe is read to its end, however slow. A program that starts us
 * often leaves a socket open that it never writes to, so unless stdin is `needed`, a quiet one is given up on.
 */
async function readStdin(shell: Shell, { needed }: { needed: boolean }): Promise<string | undefined> {
  if (process.stdin.isTTY) return undefined;
  const mayGiveUp = !needed && fstatSync(0).isSocket();
  const chunks: Buffer[] = [];
  let bytes = 0;
  let timer: NodeJS.Timeout | undefined;
  const reading = new Promise<void>((resolve, reject) => {
    timer = setTimeout(() => {
      shell.notify([
        mayGiveUp ? "stdin stayed silent, so nothing was read from it." : "Waiting for stdin to end.",
      ]);
      if (mayGiveUp) resolve();
    }, QUIET_MS);
    process.stdin.on("end", resolve).on("error", reject);
    process.stdin.on("data", (chunk: Buffer) => {
      clearTimeout(timer);
      bytes += chunk.length;
      if (bytes <= MAX_STDIN_BYTES) chunks.push(chunk);
      else
        reject(
          new GravlockError("too_large", `stdin holds more than ${size(MAX_STDIN_BYTES)}.`, "Pipe in less."),
        );
    });
  });
  await unlessAborted(reading, shell.signal).finally(() => {
    clearTimeout(timer);
    process.stdin.destroy();
  });
  const decoded = decodeText(Buffer.concat(chunks));
  if (!decoded)
    throw new GravlockError("not_text", "stdin is not text.", "Attach an image or a PDF with @file.");
  const fault = undecodable("stdin", decoded);
  if (fault)
    shell.notify([`${fault} They are sent as U+FFFD. If it is in another encoding, pipe it through iconv.`]);
  return decoded.text.trim() === "" ? undefined : decoded.text;
}
