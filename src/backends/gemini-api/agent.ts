import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { type ErrorCode, GravlockError, toGravlockError } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import { parseWire, readInteraction, unreadable } from "../../formats/interaction.ts";
import type { Access, Reply, Turn } from "../backend.ts";
import { DEFAULT_AGENT } from "../models.ts";
import { PREFIX, TurnCalls } from "./calls.ts";
import { type ApiClient, pathOf, type RequestBody, within } from "./client.ts";
import { converse } from "./converse.ts";
import { withNotices } from "./failures.ts";
import { readEvents } from "./http.ts";
import { isRunning, type TurnProgress } from "./progress.ts";

interface BackgroundRun {
  client: ApiClient;
  id: string;
  progress: TurnProgress;
  signal: AbortSignal;
}

const NOT_WORTH_POLLING: readonly ErrorCode[] = ["signed_out", "permission_denied", "bad_reply"];

const SANDBOX_INSTRUCTION =
  "Your sandbox starts empty with each message and is deleted afterwards. The user never sees its files.";
// The agent's own file tools come with its environment, and cannot be turned off.
const LOCAL_INSTRUCTION = `${SANDBOX_INSTRUCTION} The user's project is not in it. Reach the project only through the functions whose names start with ${PREFIX}, and give them paths relative to its root. A change made with any other tool is lost.`;

/** Google's tools to offer beside ours. With `none` the agent keeps its defaults. */
const HOSTED_TOOLS: Record<Exclude<Access["kind"], "none">, readonly string[]> = {
  read: ["google_search", "code_execution"],
  "run-code": ["google_search"],
  edit: ["google_search"],
};

const WRITERS = [
  "write_to_file",
  "write_file",
  "replace_file_content",
  "multi_replace_file_content",
  "delete_file",
];
const SHELLS = ["code_execution", "run_command", "execute_bash"];
const READERS = ["view_file", "read_file", "list_dir", "list_files", "find_by_name", "grep_search"];

const createdSchema = z.object({ id: z.string().min(1) });

/**
 * A turn with the managed agent, in a sandbox that lasts for this turn alone. The conversation does not need
 * it: a later turn names the last interaction and gets a new sandbox, and the work itself is on our stage.
 */
export async function runAgentTurn(
  turn: Turn,
  client: ApiClient,
  settings: Settings,
  environments: Environments,
): Promise<Reply> {
  const { access, signal } = turn;
  const agent = turn.model ?? settings.agent ?? DEFAULT_AGENT;
  const calls = new TurnCalls(access, [...READERS, ...WRITERS, ...SHELLS]);
  turn.onEvent({ type: "status", message: "Preparing a sandbox at Google" });
  // An agent that can read the project should have no way to send it elsewhere.
  const environment = await environments.create(
    client,
    access.kind === "none" ? {} : { network: "disabled" },
    signal,
  );
  const constants = ({ left }: { left: number }) => ({
    agent,
    environment,
    ...toolsOf(access, calls),
    // The agent loops over its own tools within one interaction, where only Google can count.
    ...(agent.startsWith("antigravity") && {
      agent_config: { type: "antigravity", max_total_tokens: left },
    }),
  });
  const mode = { client, constants, exchange: inBackground };
  const outcome = await converse(turn, calls, mode, settings).catch(toGravlockError);
  const leftover = await environments.remove(client, environment);
  const notices = [sandboxNotice(access, calls), leftover].filter((notice) => notice !== undefined);
  if (outcome instanceof GravlockError) throw withNotices(outcome, notices);
  return { ...outcome, model: outcome.model ?? agent, notices: [...outcome.notices, ...notices] };
}

/** Runs one interaction that outlives its connections, and cancels it if we stop following it. */
async function inBackground(
  client: ApiClient,
  request: RequestBody,
  progress: TurnProgress,
  signal: AbortSignal,
): Promise<void> {
  const body = { ...request, background: true };
  const created = readInteraction(
    await client.create({ path: "/interactions", body, signal, onWait: progress.waiting }),
  );
  const { id } = created;
  if (!id) throw unreadable("interaction", "it has no id");
  progress.identify(id);
  if (!isRunning(created)) return progress.addSnapshot(created);
  const run = { client, id, progress, signal };
  try {
    if (!(await followStream(run))) await poll(run);
  } finally {
    // A dropped connection does not stop a run, or its bill.
    if (isRunning(progress.interaction)) await cancel(run);
  }
}

/** Resumes the stream for as long as that brings new events. Tells whether it saw all that there is to see. */
async function followStream(run: BackgroundRun): Promise<boolean> {
  const { client, progress, signal } = run;
  const { stream } = progress;
  for (;;) {
    const resumeAt = stream.lastEventId;
    const reading = within(client.waits.reconnectMs, (limit) => readStream(run, limit), signal);
    const error = await reading.catch(toGravlockError);
    signal.throwIfAborted();
    // Resuming after an event that could not be read would leave a hole.
    if (error?.code === "bad_reply") return false;
    if (progress.answer.isFull) return true;
    if (stream.ended) return stream.began && !isRunning(stream.head);
    if (stream.lastEventId === resumeAt || stream.head.problem) return false;
  }
}

async function readStream({ client, id, progress }: BackgroundRun, signal: AbortSignal): Promise<void> {
  const { stream } = progress;
  const query = new URLSearchParams({ stream: "true" });
  if (stream.lastEventId) query.set("last_event_id", stream.lastEventId);
  const response = await client.send({ method: "GET", path: `${pathOf(id)}?${query}`, stream: true, signal });
  for await (const event of readEvents(response)) {
    progress.addEvent(event);
    if (stream.ended || progress.answer.isFull) return;
  }
}

async function poll(run: BackgroundRun): Promise<void> {
  const { client, id, progress, signal } = run;
  const { pollMs, failedPolls } = client.waits;
  progress.status("Waiting for the agent");
  for (let failures = 0; ; await sleep(pollMs, undefined, { signal })) {
    try {
      progress.addSnapshot(await client.lookUp(id, signal));
      if (progress.answer.isFull || !isRunning(progress.interaction)) return;
      failures = 0;
    } catch (thrown) {
      const error = toGravlockError(thrown);
      if (signal.aborted || NOT_WORTH_POLLING.includes(error.code)) throw error;
      if (++failures >= failedPolls) throw lost(run, error);
    }
  }
}

async function cancel({ client, id, progress }: BackgroundRun): Promise<void> {
  await client.cleanUp({ method: "POST", path: `${pathOf(id)}/cancel` }).catch((error) => {
    progress.notices.push(
      `The run ${id} could not be cancelled, and may go on at Google. ${toGravlockError(error).reason}`,
    );
  });
}

function lost({ id }: BackgroundRun, cause: GravlockError): GravlockError {
  const reason = `Google accepted the run as ${id}, but how it went is unknown. ${cause.reason}`;
  const remedy =
    "It was not started again, since it may have been billed. Look it up in AI Studio, or try again.";
  return new GravlockError("backend_failed", reason, remedy, { cause });
}

function toolsOf({ kind }: Access, calls: TurnCalls): Record<string, unknown> {
  if (kind === "none") return { system_instruction: SANDBOX_INSTRUCTION };
  const hosted = HOSTED_TOOLS[kind].map((type) => ({ type }));
  return { system_instruction: LOCAL_INSTRUCTION, tools: [...hosted, ...calls.declarations] };
}

function sandboxNotice({ kind }: Access, { ran }: TurnCalls): string | undefined {
  // Running code is an ordinary way to answer a question, but in a task it may be where the work went.
  const used = (kind === "edit" ? [...WRITERS, ...SHELLS] : WRITERS).filter((name) => ran.atGoogle.has(name));
  if (used.length === 0) return undefined;
  const workedHere = [...ran.here].some((name) => !READERS.includes(name));
  const upshot = workedHere ? "That part of its work was not delivered." : "Nothing was delivered locally.";
  return `The agent used ${used.join(", ")} in Google's sandbox, whose files are not kept. ${upshot}`;
}

/**
 * The sandboxes that we have made at Google and not yet deleted. We make them ourselves because a background
 * run that is left to make its own may never tell the id.
 */
export class Environments {
  readonly #live = new Map<string, ApiClient>();

  async create(client: ApiClient, options: Record<string, unknown>, signal: AbortSignal): Promise<string> {
    const json = await client.create({ path: "/environments", body: options, signal });
    const { id } = parseWire(createdSchema, json, "new environment");
    this.#live.set(id, client);
    return id;
  }

  /** Never rejects. It gives a notice if the environment is still there, and `removeAll` tries again. */
  async remove(client: ApiClient, id: string): Promise<string | undefined> {
    const path = `/environments/${encodeURIComponent(id)}`;
    try {
      await client.cleanUp({ method: "DELETE", path, expected: [404] });
      this.#live.delete(id);
      return undefined;
    } catch (error) {
      const { reason } = toGravlockError(error);
      return `The environment ${id} could not be deleted; Google removes it after 7 idle days. ${reason}`;
    }
  }

  async removeAll(): Promise<void> {
    await Promise.all([...this.#live].map(([id, client]) => this.remove(client, id)));
  }
}
