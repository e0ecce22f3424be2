import { readingFor } from "../../conversation/placement.ts";
import type { FileChange } from "../../core/change.ts";
import { some } from "../../core/wording.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import type { Gate } from "../../gate/gate.ts";
import type { Reading } from "../../gate/reading.ts";
import type { Policy } from "../../policy/index.ts";
import { gateFor, scopeOf } from "../../runs/gate.ts";
import type { Run } from "../../runs/run.ts";
import type { CallHistory } from "./call-history.ts";
import { ChangeChain } from "./change-chain.ts";
import { Ownership } from "./ownership.ts";
import type { Worker } from "./request.ts";

/** A run that is ready for calls. */
export interface RunState {
  run: Run;
  worker: Worker;
  gate: Gate;
  policy: Policy;
  reading: Reading;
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

/** Takes the interaction over from any earlier run, and opens a gate on what that run or the last one left. */
export async function prepareRun(run: Run, worker: Worker, interaction: string): Promise<RunState> {
  const { mode, workspace, services } = worker;
  await run.learn({ interaction });
  const { reading } = await readingFor(run, { named: worker.dialect, conversation: interaction });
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
    worker,
    gate,
    reading,
    ownership,
    chain,
    place,
    policy: scope.policy,
    history: { ledger: scope.ledger, interaction, unsettled, isStaged: earlier.place === "stage" },
    hasLostEdits: losesEdits || (earlier.hasLostEdits ?? false),
    stored: files,
    warning: losesEdits || dropsEdits ? EDITS_GONE : undefined,
  };
}
