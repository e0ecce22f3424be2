import type { Backend, Reply, Turn } from "../backends/backend.ts";
import { byDeadline } from "../backends/deadline.ts";
import { freeTierNotice } from "../backends/free-tier.ts";
import { queued } from "../core/abort.ts";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import type { Run } from "../runs/run.ts";

type Message = Omit<Turn, "signal" | "timeoutMs">;

/** Sends one message once there is room for it, under the deadline. */
export function takeTurn(run: Run, backend: Backend, message: Message): Promise<Reply> {
  const { turns } = run.services;
  if (turns.activeCount >= turns.concurrency) run.status("Queued behind other calls");
  return queued(turns, run.signal, () => sendByDeadline(run, backend, message));
}

async function sendByDeadline(run: Run, backend: Backend, message: Message): Promise<Reply> {
  const { timeoutMs } = run.services.settings;
  run.status(`Waiting for ${backend.name}`);
  const noteTier = (error: GravlockError) => run.notify(...run.services.firstTime(freeTierNotice(error)));
  const send = (signal: AbortSignal) => backend.run({ ...message, signal, timeoutMs, onRetry: noteTier });
  const reply = await byDeadline(backend.name, timeoutMs, send, run.signal).catch((error) => {
    noteTier(toGravlockError(error));
    throw error;
  });
  if (reply.text.trim() !== "" || message.access.kind === "edit") return reply;
  throw new GravlockError(
    "empty_answer",
    `${backend.name} produced no output.`,
    "Ask again, perhaps in other words.",
  );
}
