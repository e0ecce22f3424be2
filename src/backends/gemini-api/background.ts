import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, GravlockError, toGravlockError } from "../../core/errors.ts";
import { readInteraction, unreadable } from "../../formats/interaction.ts";
import { readEvents, readJson, readText } from "./body.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { isRunning, lookUp, pathOf } from "./look-up.ts";
import type { Progress } from "./progress.ts";
import { withGrace, within } from "./signals.ts";

interface Run {
  client: ApiClient;
  id: string;
  progress: Progress;
  signal: AbortSignal;
}

const NOT_WORTH_POLLING: readonly ErrorCode[] = ["signed_out", "permission_denied", "bad_reply"];

/** Runs one interaction that outlives its connections, and cancels it if we stop following it. */
export async function inBackground(
  client: ApiClient,
  request: RequestBody,
  progress: Progress,
  signal: AbortSignal,
): Promise<void> {
  const created = await withGrace(client.patience.graceMs, signal, async (hangUp) => {
    const body = { ...request, background: true };
    const sent = client.send({
      method: "POST",
      path: "/interactions",
      body,
      signal,
      hangUp,
      onWait: progress.waiting,
    });
    return readInteraction(await readJson(await sent));
  });
  const { id } = created;
  if (!id) throw unreadable("interaction", "it has no id");
  progress.identify(id);
  if (!isRunning(created)) return progress.see(created);
  const run = { client, id, progress, signal };
  try {
    if (!(await followStream(run))) await poll(run);
  } finally {
    // A dropped connection does not stop a run, or its bill.
    if (isRunning(progress.interaction)) await cancel(run);
  }
}

/** Resumes the stream for as long as that brings new events. Tells whether it saw all that there is to see. */
async function followStream(run: Run): Promise<boolean> {
  const { client, progress, signal } = run;
  const { stream } = progress;
  for (;;) {
    const resumeAt = stream.lastEventId;
    const heard = within(client.patience.reconnectMs, (limit) => listen(run, limit), signal);
    const error = await heard.catch(toGravlockError);
    signal.throwIfAborted();
    // Resuming after an event that could not be read would leave a hole.
    if (error?.code === "bad_reply") return false;
    if (progress.answer.isFull) return true;
    if (stream.ended) return stream.began && !isRunning(stream.head);
    if (stream.lastEventId === resumeAt || stream.head.problem) return false;
  }
}

async function listen({ client, id, progress }: Run, signal: AbortSignal): Promise<void> {
  const { stream } = progress;
  const query = new URLSearchParams({ stream: "true" });
  if (stream.lastEventId) query.set("last_event_id", stream.lastEventId);
  const response = await client.send({ method: "GET", path: `${pathOf(id)}?${query}`, stream: true, signal });
  for await (const event of readEvents(response)) {
    progress.hear(event);
    if (stream.ended || progress.answer.isFull) return;
  }
}

async function poll(run: Run): Promise<void> {
  const { client, id, progress, signal } = run;
  const { pollMs, failedPolls } = client.patience;
  progress.status("Waiting for the agent");
  for (let failures = 0; ; await sleep(pollMs, undefined, { signal })) {
    try {
      progress.see(await lookUp(client, id, signal));
      if (progress.answer.isFull || !isRunning(progress.interaction)) return;
      failures = 0;
    } catch (thrown) {
      const error = toGravlockError(thrown);
      if (signal.aborted || NOT_WORTH_POLLING.includes(error.code)) throw error;
      if (++failures >= failedPolls) throw lost(run, error);
    }
  }
}

async function cancel({ client, id, progress }: Run): Promise<void> {
  const send = async (signal: AbortSignal) =>
    readText(await client.send({ method: "POST", path: `${pathOf(id)}/cancel`, signal }));
  await within(client.patience.graceMs, send).catch((error) => {
    progress.notices.push(
      `The run ${id} could not be cancelled, and may go on at Google. ${toGravlockError(error).reason}`,
    );
  });
}

function lost({ id }: Run, cause: GravlockError): GravlockError {
  const reason = `Google accepted the run as ${id}, but how it went is unknown. ${cause.reason}`;
  const remedy =
    "It was not started again, since it may have been billed. Look it up in AI Studio, or try again.";
  return new GravlockError("backend_failed", reason, remedy, { cause });
}
