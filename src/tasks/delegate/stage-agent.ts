import { isBackendConfig, TRAITS } from "../../backends/traits.ts";
import { type Conversation, openConversation } from "../../conversation/index.ts";
import type { ApprovalMode, Runtime } from "../../core/runtime.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import type { Gate } from "../../gate/gate.ts";
import type { GateScope } from "../../gate/scope.ts";
import { gateFor } from "../../runs/gate.ts";
import type { Run } from "../../runs/run.ts";

/** An agent, the stage that it works on, and how much it may do there. */
export interface StagedAgent {
  conversation: Conversation;
  gate: Gate;
  /** The user's own folder. */
  workspace: string;
  approval: ApprovalMode;
}

/** Opens a conversation, and makes a stage that is safe for every backend that it may fall back to. */
export async function stageAgent(
  { model, runtime, approval }: { model?: string; runtime?: Runtime; approval: ApprovalMode },
  run: Run,
  scope: GateScope,
): Promise<StagedAgent> {
  const mayResend = () =>
    gate.changes().then(
      (files) => files.length === 0,
      () => false,
    );
  const conversation = await openConversation(run, { model, runtime, oneOff: true, mayResend });
  const backends = (await conversation.backends()).map((name) => TRAITS[name]);
  // Such a shell would write through the stage's links, into the user's own dependency folders.
  const isolate = approval === "yolo" && backends.some(({ hasOwnShell }) => hasOwnShell);
  const gate: Gate = await gateFor(
    run,
    {
      mode: "stage",
      agentRoots: [AGENT_ROOT],
      leaveOut: isBackendConfig,
      isShared: isolate || backends.some(({ editsByItself }) => editsByItself),
      isolate,
    },
    scope,
  );
  return { conversation, gate, workspace: scope.workspace, approval };
}
