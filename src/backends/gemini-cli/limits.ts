import { MAX_ANSWER_CHARS, MIB } from "../../core/limits.ts";
import type { MessageLimits } from "../../core/message.ts";

export const LIMITS = {
  /** An ACP process never frees a session, and each takes about 5 MB. */
  sessionsPerProcess: 25,
  /** It also keeps about six copies of all that is said. */
  bytesPerProcess: 32 * MIB,
  idleMs: 5 * 60_000,
  /** For a process to start, and again for a session to open. */
  startMs: 60_000,
  /** The CLI notices a cancel only after its pause between two broken streams, which can be 4 s. */
  cancelMs: 5_000,
  /** Left alone, the CLI retries nine times, over four minutes. */
  retries: 1,
  answerChars: MAX_ANSWER_CHARS,
};
export type CliLimits = typeof LIMITS;

export const MESSAGE_LIMITS: MessageLimits = {
  // Past 4 Mi characters the CLI sends nothing.
  maxTextBytes: 4_000_000,
  mediaTypes: ["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif", "application/pdf"],
  // Google takes 20 MB inline, after base64.
  maxMediaBytes: 14 * MIB,
};

/** One line of the CLI's output. A line can hold a whole prompt or answer. */
export const MAX_LINE_CHARS = 128 * MIB;
