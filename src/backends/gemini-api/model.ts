import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import { type Interaction, readInteraction } from "../../formats/interaction.ts";
import type { Reply, Turn } from "../backend.ts";
import { DEFAULT_API_MODEL, splitLevel } from "../models.ts";
import { PREFIX, TurnCalls } from "./calls.ts";
import type { ApiClient, RequestBody } from "./client.ts";
import { converse } from "./converse.ts";
import { isBadRequest, NOT_REPEATED } from "./failures.ts";
import { type UploadedUris, withUploads } from "./files.ts";
import { isStream, readEvents, readJson } from "./http.ts";
import { isRunning, type TurnProgress } from "./progress.ts";

const INSTRUCTION = `The functions whose names start with ${PREFIX} act on the user's project. Give them paths relative to its root.`;

const SCHEMA_DROPPED = "Google refused a schema beside functions, so the JSON was asked for in words alone.";

const WEB_TOOLS = { search: ["google_search"], pages: ["google_search", "url_context"] };

/** A turn with a plain model, which has no tools but the ones that we name. */
export async function runModelTurn(turn: Turn, client: ApiClient, settings: Settings): Promise<Reply> {
  if (turn.conversation && !settings.api.store) {
    const reason =
      'A conversation cannot be continued while "store" is off, since Google would have to keep it.';
    const remedy = 'Ask without a session, or turn "store" on in config.json.';
    throw new GravlockError("unsupported", reason, remedy);
  }
  return withUploads(turn, client, async (sent, uris) => {
    try {
      return await answer(sent, uris, client, settings);
    } catch (error) {
      if (!maySendWithoutSchema(sent, toGravlockError(error))) throw error;
      const reply = await answer({ ...sent, schema: undefined }, uris, client, settings);
      return { ...reply, notices: [SCHEMA_DROPPED, ...reply.notices] };
    }
  });
}

/** A schema beside functions is a preview, which Google may refuse. Nothing has been billed then. */
function maySendWithoutSchema(
  { schema, needsSchema, access, allowance }: Turn,
  error: GravlockError,
): boolean {
  const isRefused = isBadRequest(error) && error.code === "backend_failed" && !allowance.used;
  return isRefused && schema !== undefined && !needsSchema && access.kind !== "none";
}

async function answer(turn: Turn, uris: UploadedUris, client: ApiClient, settings: Settings): Promise<Reply> {
  const { model, level } = splitLevel(turn.model ?? DEFAULT_API_MODEL);
  const calls = new TurnCalls(turn.access);
  const functions = calls.declarations;
  const tools = [...(turn.web ? WEB_TOOLS[turn.web] : []).map((type) => ({ type })), ...functions];
  const constants = ({ output }: { output: number }) => ({
    model,
    generation_config: { max_output_tokens: output, thinking_level: turn.thinking ?? level },
    ...(tools.length > 0 && { tools }),
    ...(functions.length > 0 && { system_instruction: INSTRUCTION }),
    response_format: turn.schema && { type: "text", mime_type: "application/json", schema: turn.schema },
  });
  const mode = { client, model, uris, constants, exchange: inForeground };
  const reply = await converse(turn, calls, mode, settings);
  const answered = reply.model?.replace(/^models\//, "") ?? model;
  // Google sends requests for some retired models to newer ones, and says so only here.
  const rerouted = answered !== model && !model.endsWith("-latest");
  const notices = rerouted ? [`Google answered with ${answered} in place of ${model}.`] : [];
  return { ...reply, model: answered, notices: [...reply.notices, ...notices] };
}

/** Runs one interaction over one connection. Its events have no ids, so a broken stream cannot be resumed. */
async function inForeground(
  client: ApiClient,
  request: RequestBody,
  progress: TurnProgress,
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
  if (!isStream(response)) return progress.addSnapshot(readInteraction(await readJson(response)));
  try {
    await readStream(response, progress);
  } catch (error) {
    const { id } = progress.stream.head;
    if (signal.aborted || !id || request.store === false || toGravlockError(error).code !== "network")
      throw error;
    progress.status("The stream broke; asking Google how the answer ended");
    const stored = await awaitStored(client, id, signal);
    if (!stored || stored.status === "failed" || stored.status === "cancelled") throw error;
    return progress.addSnapshot(stored);
  }
}

async function readStream(response: IncomingMessage, progress: TurnProgress): Promise<void> {
  for await (const event of readEvents(response)) {
    progress.addEvent(event);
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
  const { pollMs, failedPolls } = client.waits;
  for (let polls = 0; polls < failedPolls; polls++) {
    if (polls > 0) await sleep(pollMs, undefined, { signal });
    const found = await client.lookUp(id, signal).catch(() => undefined);
    if (!found || !isRunning(found)) return found;
  }
  return undefined;
}
