import { createReadStream } from "node:fs";
import { readLines } from "../../system/output.ts";

export interface Logged {
  conversation?: string;
  /** What ended the turn. Up to 1.1.0 a server's error is told nowhere else. */
  failure?: string;
  /** The last complaint of any kind. Healthy runs log some too. */
  complaint?: string;
}

const MAX_LINE_CHARS = 4000;

/** Reads the log of one run. It holds the account's email address, which goes no further. */
export async function readLog(path: string): Promise<Logged> {
  const logged: Logged = {};
  try {
    for await (const { text } of readLines(createReadStream(path), MAX_LINE_CHARS)) {
      const id = /(?:Print mode: conversation=|Created conversation |resuming conversation )([\w-]+)/.exec(
        text,
      );
      // Those that come later are subagents'.
      if (id?.[0].startsWith("Print mode")) logged.conversation = id[1];
      else logged.conversation ??= id?.[1];
      const complaint = /(?:^|: )E\d{4} [^\]]{1,80}\] (.+)/
        .exec(text)?.[1]
        ?.replace(/[^\s@]{1,64}@[\w.-]+/g, "<email>");
      logged.complaint = complaint ?? logged.complaint;
      logged.failure = complaint?.split("agent executor error: ")[1] ?? logged.failure;
    }
  } catch {
    // It failed before it opened its log, or has no flag for one.
  }
  return logged;
}
