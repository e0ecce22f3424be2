import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import { START_ANEW } from "./failures.ts";
import { copyRecord } from "./records.ts";

// The id goes into an argument list, where "latest" or a number would name someone else's session.
const conversationSchema = z.object({ id: z.guid(), folder: z.string() });

/** The CLI finds a session only from the folder in which it last ran. */
export type Conversation = z.infer<typeof conversationSchema>;

export function handleOf({ id, folder }: Conversation): string {
  return `${id}:${folder}`;
}

export function parseHandle(handle: string): Conversation {
  const [, id, folder] = /^([^:]*):(.+)$/s.exec(handle) ?? [];
  const parsed = conversationSchema.safeParse({ id, folder });
  if (parsed.success) return parsed.data;
  throw new GravlockError("unknown_session", "This is not a conversation of Gemini CLI's.", START_ANEW);
}

/** Calls `resume` with the conversation in reach from `folder`, which need not be where it began. */
export async function resumeIn<T>(
  folder: string,
  conversation: Conversation,
  host: Host,
  resume: () => Promise<T>,
): Promise<T> {
  const bring = () => copyRecord(conversation.id, conversation.folder, folder, host);
  if (folder === conversation.folder || (await bring())) return resume();
  // The CLI has no place for this folder's sessions until it has once looked for one.
  return resume().catch(async (error) => {
    if (isLostSession(error) && (await bring())) return resume();
    throw error;
  });
}

function isLostSession(error: unknown): boolean {
  return error instanceof GravlockError && error.code === "unknown_session";
}

// The CLI runs a message that starts with / or $ as a command, and drops the others from a resumed history.
const MISREAD_START = /^\s*([/$?]|<(session|hook)_context>)/;

/** What has to go before this text for the CLI to take it as a message. */
export function prefaceFor(text: string): string | undefined {
  return MISREAD_START.test(text) ? "The user's message follows.\n\n" : undefined;
}
