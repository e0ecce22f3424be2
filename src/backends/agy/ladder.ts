import { GravlockError } from "../../core/errors.ts";
import type { BackendSetup, Reply, Turn } from "../backend.ts";
import { splitLevel } from "../models.ts";
import { type AgyBuild, type AgyChannel, channelsOf } from "./build.ts";
import { type AgyWaits, exchange } from "./exchange.ts";
import { type LaunchPlan, launchAgy } from "./launch.ts";
import { type AgyAnswer, type AttemptOutcome, outcomeOf } from "./outcome.ts";
import { watermark } from "./records.ts";
import type { Restraint } from "./restraint.ts";
import type { Spare } from "./spare.ts";

/** A turn, made ready for one build. */
interface PreparedTurn {
  turn: Turn;
  messages: readonly string[];
  build: AgyBuild;
  restraint: Restraint;
  setup: BackendSetup;
  spare: Spare;
  waits: AgyWaits;
}

/** Runs a turn on the build's best channel, and on the next for as long as nothing explains a failure. */
export async function tryChannels(prepared: PreparedTurn): Promise<Reply> {
  const { turn, build, restraint } = prepared;
  const deadline = performance.now() + turn.timeoutMs;
  const { conversation, thinking: effort } = turn;
  const model = modelOf(turn);
  const failures: GravlockError[] = [];
  for (const channel of channelsFor(prepared)) {
    if (failures.length > 0) turn.onEvent({ type: "status", message: "agy gave no answer; asking again" });
    const timeoutMs = deadline - performance.now();
    const outcome = await attemptOn(
      { build, restraint, channel, model, effort, conversation, timeoutMs },
      prepared,
    );
    if ("text" in outcome) return replyOf(outcome, prepared, failures.length + 1);
    // The channel works, then, and the fault lies elsewhere.
    if (outcome.unexplained.partialText?.trim()) throw outcome.unexplained;
    failures.push(outcome.unexplained);
  }
  // The best channel tells the most about a failure.
  const [first] = failures;
  if (!first || failures.length === 1) throw first;
  const reason = `${first.reason}\nThe prompt was sent ${failures.length} times, once on each channel.`;
  throw new GravlockError(first.code, reason, first.remedy);
}

/** agy refuses an effort beside a name that ends in one. */
function modelOf({ model, thinking }: PreparedTurn["turn"]): string | undefined {
  return model && thinking ? splitLevel(model).model : model;
}

function replyOf(answer: AgyAnswer, { turn, build, restraint }: PreparedTurn, sent: number): Reply {
  const resent = sent > 1 ? [`agy gave no answer at first, so the prompt was sent ${sent} times.`] : [];
  return {
    text: answer.text,
    partial: answer.partial,
    // agy never tells which model answered, but it refuses one that it does not have.
    model: build.has("workingModelFlag") ? modelOf(turn) : undefined,
    conversation: answer.conversation,
    interaction: answer.conversation,
    usage: answer.usage,
    agentStatus: "completed",
    notices: [...restraint.notices, ...resent, ...(answer.notices ?? [])],
  };
}

function channelsFor({ turn, messages, build, restraint, setup }: PreparedTurn): AgyChannel[] {
  const channels = channelsOf(build, setup);
  // Sent twice, a prompt would stand twice in a conversation, or make its changes twice.
  if (restraint.harmless && !turn.conversation && messages.length === 1) return channels;
  // With one try and no JSON, a terminal that the user asked for is the likelier to get an answer.
  return build.formats.length > 0 ? channels.slice(0, 1) : channels.slice(-1);
}

async function attemptOn(plan: LaunchPlan, prepared: PreparedTurn): Promise<AttemptOutcome> {
  const { turn, messages, setup } = prepared;
  const { host } = setup.system;
  turn.signal.throwIfAborted();
  const mark = await watermark(plan.conversation, host);
  const spare = await prepared.spare.take(plan);
  const agy = spare ?? (await launchAgy(plan, setup, turn.text));
  try {
    const ended = await exchange(agy, plan, messages, turn, prepared.waits);
    const { began, result, text } = ended.output;
    // A spare that never took up the message had gone stale, which says nothing about this turn.
    if (!spare || began || result || text) {
      const outcome = await outcomeOf({ ...ended, agy, plan, mark, now: host.now() }, turn, host);
      // Only of an agy that shows its steps can it be told later that it was stale.
      if ("text" in outcome && began) prepared.spare.prepare(plan);
      return outcome;
    }
  } finally {
    await agy.dispose();
  }
  return attemptOn(plan, prepared);
}
