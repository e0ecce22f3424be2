import type { ToolResult } from "../../backends/backend.ts";
import type { LeaseEnd } from "../../backends/gemini-api/worker/session.ts";
import type { WorkerCall } from "../../backends/gemini-api/worker/wire.ts";
import { objectionsTo } from "../../changes/objections.ts";
import { callOptionsFor } from "../../conversation/placement.ts";
import { type FileChange, isSameChange } from "../../core/change.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import { aimOf } from "../../dialects/index.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import type { AgentWork, Gate } from "../../gate/gate.ts";
import type { CallOptions } from "../../gate/normalize.ts";
import type { RunScope } from "../../gate/scope.ts";
import { usersCheck } from "../../runs/check.ts";
import { gateFor, scopeOf } from "../../runs/gate.ts";
import { Judge, type Judgement } from "../../runs/judge.ts";
import type { Report } from "../../runs/report.ts";
import type { Run } from "../../runs/run.ts";
import { type CallHistory, inShadow, recall, shortfallOf } from "./call-history.ts";
import { ChangeChain } from "./change-chain.ts";
import { Ownership } from "./ownership.ts";
import type { Worker } from "./request.ts";

/** An interaction that this run has taken over, ready for calls. */
export interface OpenInteraction {
  run: Run;
  scope: RunScope;
  worker: Worker;
  gate: Gate;
  callOptions: CallOptions;
  ownership: Ownership;
  history: CallHistory;
  /** Only in stage mode. */
  chain: ChangeChain | undefined;
  /** Where its edits take effect. A stored change can be staged anywhere, and a disk is one machine's. */
  place: string;
  hasLostEdits: boolean;
  /** The change as it was last stored, or as it began. */
  stored: readonly FileChange[];
  /** For the agent, with the next result. */
  warning: string | undefined;
}

const EDITS_GONE = "Earlier edits are no longer in the workspace. Read a file before you build on them.";
const UNSEEN_END = "Google did not say how the interaction ended. If it goes on, it does so in a new run.";

/** Takes the interaction over from any earlier run, and opens a gate on what that run or the last one left. */
export async function openInteraction(
  run: Run,
  worker: Worker,
  interaction: string,
): Promise<OpenInteraction> {
  const { mode, workspace, services } = worker;
  await run.learn({ interaction });
  const { callOptions } = await callOptionsFor(run, { named: worker.dialect, conversation: interaction });
  const scope = await scopeOf(run);
  const ownership = await Ownership.take(scope.ledger, interaction, run.id);
  const { earlier } = ownership;
  if (earlier.runs.length > 0)
    run.notify(`This run goes on with the interaction of run ${earlier.runs.at(-1)}.`);

  const chain =
    mode === "stage" ? await ChangeChain.open(scope, worker.environment, earlier.change) : undefined;
  const { files = [], runs = [], dropsEdits = false } = chain?.start ?? {};
  const place = mode === "live" ? `${services.system.self.machine}:${workspace}` : mode;
  const isOwnDropped = earlier.change !== undefined && dropsEdits && !runs.includes(earlier.change);
  const losesEdits = isOwnDropped || earlier.isUnsaved === true || (earlier.place ?? place) !== place;
  if (losesEdits && mode !== "shadow") await ownership.note({ hasLostEdits: true, isUnsaved: false });

  const gate = await gateFor(run, { mode, agentRoots: [AGENT_ROOT], startFrom: files }, scope);
  const { unsettled } = earlier;
  if (unsettled.length > 0)
    run.notify(`An earlier run stopped in the middle of ${some(unsettled)}. No call is repeated.`);
  return {
    run,
    scope,
    worker,
    gate,
    callOptions: { ...callOptions, interaction },
    ownership,
    chain,
    place,
    history: { ledger: scope.ledger, interaction, unsettled, isStaged: earlier.place === "stage" },
    hasLostEdits: losesEdits || (earlier.hasLostEdits ?? false),
    stored: files,
    warning: losesEdits || dropsEdits ? EDITS_GONE : undefined,
  };
}

/** Performs a call unless it has been delivered before. What it changed is safe before the agent hears of it. */
export async function answerCall(open: OpenInteraction, call: WorkerCall): Promise<ToolResult> {
  const { gate, callOptions, ownership, history, worker, place } = open;
  const recalled = await recall(history, call.id);
  if (recalled) return recalled;
  const hasEffects =
    worker.mode !== "shadow" &&
    [callOptions, callOptions.standby].some((one) => one && aimOf(call, one.dialect));
  if (hasEffects) await ownership.note({ inHand: call.id, place });
  const { isError, result } = await gate.handle(call, callOptions);
  if (worker.mode === "shadow") return inShadow({ isError, result });
  if (hasEffects) await saveProgress(open);
  const { warning } = open;
  open.warning = undefined;
  return { isError, result: warning ? { ...result, warning } : result };
}

/** Gives the verdict on a run, in the light of the runs that came before it. */
export async function concludeInteraction(
  open: OpenInteraction,
  leaseEnd: LeaseEnd,
): Promise<{ report: Report; error?: GravlockError }> {
  const { run, scope, worker, ownership, chain } = open;
  const overtaken = await ownership.note().then(() => undefined, toGravlockError);
  const stopped = run.signal.aborted ? toGravlockError(run.signal.reason) : undefined;
  const error = leaseEnd.error ?? stopped ?? overtaken ?? (open.hasLostEdits ? editsLost() : undefined);
  const { agentStatus = null } = leaseEnd;
  if (!error && agentStatus === null) run.notify(UNSEEN_END);

  const judge = new Judge(run, scope, usersCheck(scope, worker.verify));
  const judgement = await judge.assess(await workOf(open), { agentStatus, error });
  const report = await judge.conclude(ifResumedLive(open, judgement));
  // A change that was stored on the way is in line already, and another worker may have built on it since.
  if (chain && report.change && !overtaken && open.stored === chain.start.files) {
    await ownership.note({ change: run.id }).then(
      () => chain.advance(),
      (failure) => run.notify(toGravlockError(failure).reason),
    );
  }
  return { report, error: judgement.evidence.error };
}

/** A stage dies with its process, so its change is stored as it grows, as what it would be after a crash. */
async function saveProgress(open: OpenInteraction): Promise<void> {
  const { scope, gate, ownership, chain } = open;
  if (!chain) return ownership.note({ inHand: undefined });
  const { files, error } = await gate.work();
  if (error) {
    // The agent can still put it right, as by deleting build output.
    open.warning = `The workspace's changes cannot be kept as they are. ${error.message}`;
    return ownership.note({ inHand: undefined, isUnsaved: true });
  }
  if (isSameChange(files, open.stored)) return ownership.note({ inHand: undefined, isUnsaved: false });
  const { run, workspace, policy, ledger } = scope;
  const state = (await objectionsTo(policy, files)).held.length > 0 ? "held" : "pending";
  await ledger.changes.save({ run, workspace, state, delivery: "interrupted", files });
  open.stored = files;
  await ownership.note({ inHand: undefined, isUnsaved: false, change: run });
  await chain.advance();
}

/** What the interaction has done, in this run and those before it. */
async function workOf({
  run,
  gate,
  ownership: { earlier },
  history,
  chain,
  stored,
}: OpenInteraction): Promise<AgentWork> {
  const work = await gate.work();
  if (earlier.runs.length > 0) {
    const { unmet, incompatible } = await shortfallOf(history, [...earlier.runs, run.id]);
    work.unmet = unmet;
    work.incompatible = [...new Set([...incompatible, ...work.incompatible])];
  }
  const { files: inherited = [], runs = [] } = chain?.start ?? {};
  const isIdle = inherited.length > 0 && earlier.change === undefined && isSameChange(work.files, inherited);
  if (isIdle && stored === inherited) run.notify(`The change to apply is still that of run ${runs[0]}.`);
  // An interaction that added nothing must not earn a verdict for the change that it started from.
  return isIdle ? { ...work, files: [] } : work;
}

/** What earlier runs wrote to the disk is no part of this run's change, and may have weakened the check. */
function ifResumedLive({ worker, ownership: { earlier } }: OpenInteraction, judgement: Judgement): Judgement {
  const isClean = judgement.delivery === "verified" || judgement.delivery === "no_change";
  if (worker.mode !== "live" || earlier.place === undefined || !isClean) return judgement;
  const reason = `What the interaction did in ${some(earlier.runs)} was not judged together with this run.`;
  const delivery = judgement.evidence.unmet.length > 0 ? "partial" : "unverified";
  return { ...judgement, delivery, proof: null, reason };
}

function editsLost(): GravlockError {
  const reason = "Edits that the agent made earlier in this interaction are missing from this run.";
  return new GravlockError("interrupted", reason, "Start the task again.");
}
