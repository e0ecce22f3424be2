import type { ToolResult } from "../../backends/backend.ts";
import type { WorkerCall } from "../../backends/gemini-api/worker/wire.ts";
import { judgeChange } from "../../changes/judge.ts";
import { isSame } from "../../changes/net-change.ts";
import type { FileChange } from "../../core/change.ts";
import { toGravlockError } from "../../core/errors.ts";
import { aimOf } from "../../dialects/index.ts";
import { inShadow, recall } from "./call-history.ts";
import type { RunState } from "./run-state.ts";

/** Performs a call unless it has been delivered before. What it changed is safe before the agent hears of it. */
export async function answerCall(state: RunState, call: WorkerCall): Promise<ToolResult> {
  const { gate, reading, ownership, history, worker, place } = state;
  const recalled = await recall(history, call.id);
  if (recalled) return recalled;
  const hasEffects =
    worker.mode !== "shadow" && [reading, reading.standby].some((one) => one && aimOf(call, one.dialect));
  if (hasEffects) await ownership.note({ inHand: call.id, place });
  const { isError, result } = await gate.handle(call, { ...reading, interaction: history.interaction });
  if (worker.mode === "shadow") return inShadow({ isError, result });
  if (hasEffects) await saveProgress(state);
  const { warning } = state;
  state.warning = undefined;
  return { isError, result: warning ? { ...result, warning } : result };
}

export function isSameChange(one: readonly FileChange[], other: readonly FileChange[]): boolean {
  const isAlike = ({ path, after }: FileChange, at: number) =>
    path === other[at]?.path && isSame(after, other[at].after);
  return one.length === other.length && one.every(isAlike);
}

/** A stage dies with its process, so its change is stored as it grows, as what it would be after a crash. */
async function saveProgress(state: RunState): Promise<void> {
  const { run, worker, gate, policy, ownership, chain, history } = state;
  if (!chain) return ownership.note({ inHand: undefined });
  const files = await gate.changes().catch(toGravlockError);
  if (files instanceof Error) {
    // The agent can still put it right, as by deleting build output.
    state.warning = `The workspace's changes cannot be kept as they are. ${files.message}`;
    return ownership.note({ inHand: undefined, isUnsaved: true });
  }
  if (isSameChange(files, state.stored)) return ownership.note({ inHand: undefined, isUnsaved: false });
  const { held } = await judgeChange(policy, files);
  await history.ledger.changes.save({
    run: run.id,
    workspace: worker.workspace,
    state: held.length > 0 ? "held" : "pending",
    delivery: "interrupted",
    files,
  });
  state.stored = files;
  await ownership.note({ inHand: undefined, isUnsaved: false, change: run.id });
  await chain.advance();
}
