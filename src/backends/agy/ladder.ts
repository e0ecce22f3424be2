import { writeFileSync } from "node:fs";
import { GravlockError } from "../../core/errors.ts";
import type { BackendSetup, Reply, Turn } from "../backend.ts";
import { type Answered, type Outcome, outcomeOf } from "./attempt.ts";
import type { Build } from "./build.ts";
import { type Channel, channelsOf } from "./channels.ts";
import { exchange } from "./exchange.ts";
import { type AgyProcess, launchAgy, type Plan } from "./launch.ts";
import { watermark } from "./records.ts";
import type { Restraint } from "./restraint.ts";
import type { Spare } from "./spare.ts";
import type { Waits } from "./waits.ts";

/** A turn, made ready for one build. */
export interface Job {
  turn: Turn;
  messages: readonly string[];
  build: Build;
  restraint: Restraint;
  setup: BackendSetup;
  spare: Spare;
  waits: Waits;
}

/** Runs a turn on the build's best channel, and on the next for as long as nothing explains a failure. */
export async function descend(job: Job): Promise<Reply> {
  const { turn, build, restraint } = job;
  const deadline = performance.now() + turn.timeoutMs;
  const { model, conversation } = turn;
  const failures: GravlockError[] = [];
  for (const channel of channelsFor(job)) {
    if (failures.length > 0) turn.onEvent({ type: "status", message: "agy gave no answer; asking again" });
    const timeoutMs = deadline - performance.now();
    const outcome = await attemptOn({ build, restraint, channel, model, conversation, timeoutMs }, job);
    if ("answer" in outcome) return replyOf(outcome, job, failures.length + 1);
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

function replyOf(
  { answer, conversation, usage }: Answered,
  { turn, build, restraint }: Job,
  sent: number,
): Reply {
  const resent = sent > 1 ? [`agy gave no answer at first, so the prompt was sent ${sent} times.`] : [];
  return {
    text: answer.text,
    partial: answer.partial,
    // agy never tells which model answered, but it refuses one that it does not have.
    model: build.has("workingModelFlag") ? turn.model : undefined,
    conversation,
    interaction: conversation,
    usage,
    agentStatus: "completed",
    notices: [...restraint.notices, ...resent, ...(answer.notices ?? [])],
  };
}

function channelsFor({ turn, messages, build, restraint, setup }: Job): Channel[] {
  const channels = channelsOf(build, setup);
  // Sent twice, a prompt would stand twice in a conversation, or make its changes twice.
  if (restraint.harmless && !turn.conversation && messages.length === 1) return channels;
  // With one try and no JSON, a terminal that the user asked for is the likelier to get an answer.
  return build.formats.length > 0 ? channels.slice(0, 1) : channels.slice(-1);
}

async function attemptOn(plan: Plan, job: Job): Promise<Outcome> {
  const { turn, messages, setup } = job;
  const { host } = setup.system;
  turn.signal.throwIfAborted();
  const mark = await watermark(plan.conversation, host);
  const spare = await job.spare.take(plan);
  const forTerminal = ({ prompt }: AgyProcess["files"]) => writeFileSync(prompt, turn.text, { mode: 0o600 });
  const agy = spare ?? (await launchAgy(plan, setup, plan.channel === "terminal" ? forTerminal : undefined));
  try {
    const ended = await exchange(agy, plan, messages, turn, job.waits);
    const { began, result, text } = ended.heard;
    // A spare that never took up the message had gone stale, which says nothing about this turn.
    if (!spare || began || result || text) {
      const outcome = await outcomeOf({ ...ended, agy, plan, mark }, turn, host);
      // Only of an agy that shows its steps can it be told later that it was stale.
      if ("answer" in outcome && began) job.spare.prepare(plan);
      return outcome;
    }
  } finally {
    await agy.dispose();
  }
  return attemptOn(plan, job);
}
