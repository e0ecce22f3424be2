import { z } from "zod";
import { unlessAborted } from "../../../core/abort.ts";
import { GravlockError } from "../../../core/errors.ts";
import type { Reply, Turn } from "../../backend.ts";
import type { Answer, Ending } from "../answer.ts";
import { parseHandle, prefaceFor, resumeIn } from "../conversation.ts";
import { overflow } from "../failures.ts";
import type { GateServer } from "../gate-server.ts";
import type { Cli } from "../launch.ts";
import { observe } from "../observe.ts";
import { readRecord } from "../records.ts";
import { within } from "../wait.ts";
import type { Lease } from "./pool.ts";
import { Updates } from "./updates.ts";

const responseSchema = z.object({
  stopReason: z.string(),
  usage: z
    .object({ inputTokens: z.number(), outputTokens: z.number(), thoughtTokens: z.number().catch(0) })
    .optional()
    .catch(undefined),
  _meta: z
    .object({ quota: z.object({ model_usage: z.array(z.object({ model: z.string() })) }) })
    .optional()
    .catch(undefined),
});

const EARLY_STOPS: Record<string, string> = {
  max_tokens: "The conversation outgrew the model's context.",
  max_turn_requests: "Gemini CLI stopped the model, for repeating itself or taking too many turns.",
  refusal: "The model refused to go on.",
};

export async function runAcpTurn(
  cli: Cli,
  lease: Lease,
  turn: Turn,
  answer: Answer,
  gate: GateServer | undefined,
): Promise<Reply> {
  const { access, signal } = turn;
  const { process } = lease;
  const { folder, system } = cli;
  const id = await unlessAborted(openSession(cli, lease, turn, gate?.url), signal).catch(async (error) => {
    if (signal.aborted && lease.isAlone()) await process.stop();
    throw error;
  });
  const updates = new Updates(cli, answer);
  const read = () => readRecord(id, folder, system.host);
  let seen = (turn.conversation && gate && (await read())?.calls.length) || 0;
  // ACP says nothing of a call that the CLI turns down. The verdict depends on whether a later edit made it good.
  const catchUp = async () => {
    const record = await read();
    const fresh = record?.calls.slice(seen) ?? [];
    seen += fresh.length;
    for (const { call, error } of fresh) await observe(access, call, error);
    return record;
  };
  if (gate) gate.beforeCall = catchUp;
  answer.belongsTo({ id, folder });

  const halt = new AbortController();
  process.listeners.set(id, (update) => {
    const failure = updates.take(update);
    if (failure || answer.isFull) halt.abort(failure);
  });
  const outcome = await prompt(cli, lease, id, turn, halt).then(
    (response) => ({ response }),
    (error: unknown) => ({ error }),
  );
  const mayHaveCalls = updates.hasCalls || updates.finishedRounds > ("error" in outcome ? 0 : 1);
  const record = mayHaveCalls ? await catchUp() : undefined;
  if (mayHaveCalls && !record) {
    answer.notices.push(
      "Gemini CLI's record of the session was not found, so any calls that it turned down are not listed.",
    );
  }
  if (answer.isFull && !signal.aborted) return answer.finish({ agentStatus: "cancelled" });
  if ("error" in outcome) throw outcome.error;
  const ending = endingOf(outcome.response, updates);
  const lastOutputTokens = mayHaveCalls ? record?.last?.outputTokens : ending.usage?.output;
  return answer.finish({ ...ending, lastOutputTokens });
}

async function openSession(
  cli: Cli,
  { process }: Lease,
  turn: Turn,
  gate: string | undefined,
): Promise<string> {
  const earlier = turn.conversation === undefined ? undefined : parseHandle(turn.conversation);
  const open = () => process.open(gate, earlier?.id);
  const sessionId = await (earlier ? resumeIn(cli.folder, earlier, cli.system.host, open) : open());
  if (turn.model) await process.request("session/set_model", { sessionId, modelId: turn.model });
  return sessionId;
}

/** Sends the message. However this ends, the model is no longer at work on it. */
async function prompt(cli: Cli, lease: Lease, sessionId: string, turn: Turn, halt: AbortController) {
  const { process } = lease;
  const { signal } = turn;
  let pending: Promise<unknown> | undefined;
  try {
    signal.throwIfAborted();
    pending = process.request("session/prompt", { sessionId, prompt: blocksOf(turn) });
    return await unlessAborted(unlessAborted(pending, halt.signal), signal);
  } finally {
    process.listeners.delete(sessionId);
    if (pending && (signal.aborted || halt.signal.aborted)) {
      process.cancel(sessionId);
      if (signal.aborted && lease.isAlone()) await process.stop();
      else await within(cli.limits.cancelMs, pending, () => process.stop()).catch(() => {});
    }
  }
}

/** Text blocks reach the model as they are: only in headless mode does the CLI look for `@` in them. */
function blocksOf({ text, media }: Turn): object[] {
  const preface = prefaceFor(text);
  return [
    ...(preface ? [{ type: "text", text: preface }] : []),
    { type: "text", text },
    // A PDF passes as an image too.
    ...media.map(({ mimeType, bytes }) => ({
      type: "image",
      mimeType,
      data: Buffer.from(bytes).toString("base64"),
    })),
  ];
}

function endingOf(response: unknown, updates: Updates): Ending {
  const { stopReason, usage, _meta } = responseSchema.safeParse(response).data ?? {
    stopReason: "unreadable",
  };
  if (stopReason === "max_tokens" && updates.finishedRounds === 0) throw overflow();
  if (stopReason !== "end_turn" && !EARLY_STOPS[stopReason]) {
    const reason = `Gemini CLI did not finish the turn: its result was "${stopReason}".`;
    throw new GravlockError("bad_reply", reason, "Try again.");
  }
  // When its last try at a stream breaks off too, the CLI ends the turn as if nothing had happened.
  const isBroken = updates.isMidRound && (updates.finishedRounds > 0 || usage?.inputTokens === 0);
  return {
    agentStatus: stopReason === "end_turn" ? "completed" : stopReason,
    partial: EARLY_STOPS[stopReason] ?? (isBroken ? "The model's stream broke off." : undefined),
    // Later rounds are listed under the name that was asked for, which may be an alias.
    model: _meta?.quota.model_usage[0]?.model,
    usage: usage && { input: usage.inputTokens, output: usage.outputTokens + usage.thoughtTokens },
  };
}
