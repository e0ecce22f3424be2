import { GravlockError } from "../../core/errors.ts";
import { readInteraction } from "../../formats/interaction.ts";
import { isStream, readEvents, readJson } from "./body.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { NOT_REPEATED } from "./failures.ts";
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
  for await (const event of readEvents(response)) {
    progress.hear(event);
    const { ended, head } = progress.stream;
    if (ended || progress.overflowed) return;
    if (head.problem) throw client.explain({ problem: head.problem, subject: request });
  }
  throw new GravlockError("network", "The Gemini API's stream ended before the answer did.", NOT_REPEATED);
}
