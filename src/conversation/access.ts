import type { Access, Toolbox, ToolResult } from "../backends/backend.ts";
import { AGENT_ROOT } from "../gate/agent-paths.ts";
import type { Run } from "../runs/run.ts";
import type { Recipient } from "./index.ts";

interface AccessOptions {
  sandbox?: boolean;
  /** A model that reads the web may be told by a page what to do, so it sees only the message. */
  search?: boolean;
  /** Sees each result of a tool, and gives what the model gets in its place. */
  onResult?(result: ToolResult["result"]): ToolResult["result"];
}

/** What a model may touch while it answers a question. None of it can change the user's files. */
export async function accessFor(
  run: Run,
  recipient: Recipient,
  { sandbox = false, search, onResult }: AccessOptions,
): Promise<Access> {
  if (search) return { kind: "none" };
  const { capabilities } = recipient;
  const obstacle = sandbox ? await obstacleToRunningCode(run, recipient) : undefined;
  if (obstacle) run.notify(`sandbox was not honoured, so the call stayed read-only: ${obstacle}`);
  const runsCode = sandbox && !obstacle;
  // With no ledger there can be no record of what it read, so it reads nothing.
  const explores =
    capabilities.readsWorkspace && run.services.settings.explore && run.workspace && run.ledger;
  if (!runsCode && !explores) return { kind: "none" };

  const [{ gateFor }, { toolboxOf }] = await Promise.all([import("../runs/gate.ts"), import("./toolbox.ts")]);
  const gate = await gateFor(run, {
    mode: runsCode ? "stage" : "draft",
    isQuestion: true,
    agentRoots: [AGENT_ROOT],
  });
  const tools = toolboxOf(gate, recipient, runsCode ? "all" : "look");
  return { kind: runsCode ? "run-code" : "read", folder: gate.folder, tools: watched(tools, onResult) };
}

function watched(tools: Toolbox, onResult: AccessOptions["onResult"]): Toolbox {
  return {
    ...tools,
    async handle(call) {
      const handled = await tools.handle(call);
      return { ...handled, result: onResult?.(handled.result) ?? handled.result };
    },
  };
}

async function obstacleToRunningCode(
  run: Run,
  { runtime, capabilities }: Recipient,
): Promise<string | undefined> {
  if (!capabilities.runsCode) return `${runtime.backend} has no sandbox here to run code in.`;
  if (!run.workspace) return "there is no workspace to copy.";
  if (!run.ledger) return "the ledger cannot record what would run.";
  const probed = await run.services.sandbox();
  return "unavailable" in probed ? probed.unavailable : undefined;
}
