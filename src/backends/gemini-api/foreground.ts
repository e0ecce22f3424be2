import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { type Interaction, readInteraction } from "../../formats/interaction.ts";
import { isStream, readEvents, readJson } from "./body.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { NOT_REPEATED } from "./failures.ts";
import { isRunning, lookUp } from "./look-up.ts";
import type { Progress } from "./progress.ts";

/** Runs one interaction over one connection. Its events have no ids, so a broken stream cannot be resumed. */
export async function inForeground(
  client: ApiClient,
  request: RequestBody,
  progress: Progress,
  signal: AbortSignal,
): Promise<void> {
  const body = { ...request, stream: true };
  const onWait = progress.waiting;
  const response = await client.send({
    method: "POST",
    path: "/interactions",
    body,
    stream: true,
    signal,
    onWait,
  });
  // A gateway may collect the stream and answer with the whole interaction.
  if (!isStream(response)) return progress.see(readInteraction(await readJson(response)));
  try {
    await listen(response, progress);
  } catch (error) {
    const { id } = progress.stream.head;
    if (signal.aborted || !id || request.store === false || toGravlockError(error).code !== "network")
      throw error;
    progress.status("The stream broke; asking Google how the answer ended");
    const stored = await awaitStored(client, id, signal);
    if (!stored || stored.status === "failed" || stored.status === "cancelled") throw error;
    return progress.see(stored);
  }
}

async function listen(response: IncomingMessage, progress: Progress): Promise<void> {
  for await (const event of readEvents(response)) {
    progress.hear(event);
    const { ended, head } = progress.stream;
    if (ended || head.problem || progress.answer.isFull) return;
  }
  throw new GravlockError("network", "The Gemini API's stream ended before the answer did.", NOT_REPEATED);
}

/** A dropped connection need not stop the model, and what it goes on to say has been paid for. */
async function awaitStored(
  client: ApiClient,
  id: string,
  signal: AbortSignal,
): Promise<Interaction | undefined> {
  const { pollMs, failedPolls } = client.patience;
  for (let polls = 0; polls < failedPolls; polls++) {
    if (polls > 0) await sleep(pollMs, undefined, { signal });
    const found = await lookUp(client, id, signal).catch(() => undefined);
    if (!found || !isRunning(found)) return found;
  }
  return undefined;
}
