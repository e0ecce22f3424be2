import { isBackendConfig, TRAITS } from "../../backends/traits.ts";
import type { Check } from "../../checks/check.ts";
import type { Context } from "../../context/gather.ts";
import { type Conversation, openConversation } from "../../conversation/index.ts";
import { toolboxOf } from "../../conversation/toolbox.ts";
import { toGravlockError } from "../../core/errors.ts";
import type { ApprovalMode, BackendName, Runtime } from "../../core/runtime.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import type { Gate } from "../../gate/gate.ts";
import type { RunScope } from "../../gate/scope.ts";
import { gateFor } from "../../runs/gate.ts";
import { Judge, type Judgement } from "../../runs/judge.ts";
import type { Report } from "../../runs/report.ts";
import type { Run } from "../../runs/run.ts";
import { type Provenance, provenanceOf } from "../ask/index.ts";
import { briefing } from "./briefing.ts";
import { unfinishedIn } from "./giving-up.ts";

/** What an agent is to do, and who it is to be. */
interface AgentTask {
  context: Context;
  check: Check | undefined;
  attempts: number;
  approval: ApprovalMode;
  model?: string;
  runtime?: Runtime;
}

/** The verdict on an agent's work, with its own side of it. */
export interface AgentReport extends Report {
  attempts: number;
  /** What it says of its work, in its own words and unchecked. */
  summary: string;
  /** Null if no attempt got to its end. */
  agent: Provenance | null;
}

/** Lets an agent work on a stage, hands a failed check back to it until the attempts run out, and stores the change. */
export async function runAgent(task: AgentTask, run: Run, scope: RunScope): Promise<AgentReport> {
  const { check, approval } = task;
  const { conversation, gate } = await stageAgent(task, run, scope);
  const judge = new Judge(run, scope, check);
  await judge.checkAhead();
  const reach = {
    kind: "edit",
    folder: gate.folder,
    workspace: scope.workspace,
    roots: run.roots,
    approval,
  } as const;
  const account: Omit<AgentReport, keyof Report> = { attempts: 0, summary: "", agent: null };
  let judgement: Judgement | undefined;
  let agentStatus: string | null = null;
  try {
    do {
      account.attempts++;
      agentStatus = null;
      const failed = judgement?.evidence.check?.report;
      const reply = await conversation.send(async (recipient) => {
        run.notify(approvalNotice(approval, recipient.runtime.backend));
        const tools = toolboxOf(gate, recipient, approval === "plan" ? "look" : "all");
        return { ...briefing({ ...task, failed, gate }, recipient), access: { ...reach, tools } };
      });
      if (reply.partial) run.notify(`The agent stopped early. ${reply.partial}`);
      account.summary = reply.text.trim();
      account.agent = provenanceOf(reply, run);
      agentStatus = reply.agentStatus;
      run.status(check ? `Running ${check.command}` : "Taking the diff");
      const unfinished = reply.partial ?? unfinishedIn(reply.text);
      judgement = await judge.assess(await gate.work(), { agentStatus, unfinished });
      // A check that the user cut short has neither passed nor failed.
      run.signal.throwIfAborted();
    } while (isWorthRetrying(judgement) && account.attempts < task.attempts);
  } catch (thrown) {
    const error = toGravlockError(thrown);
    account.summary = error.partialText ?? account.summary;
    judgement = await judge.assess(await gate.work(), { agentStatus, error });
  }
  return { ...(await judge.conclude(judgement)), ...account };
}

/** Opens a conversation, and makes a stage that is safe for every backend that it may fall back to. */
async function stageAgent(
  { model, runtime, approval }: AgentTask,
  run: Run,
  scope: RunScope,
): Promise<{ conversation: Conversation; gate: Gate }> {
  const mayResend = () => gate.work().then(({ files, error }) => !error && files.length === 0);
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
  return { conversation, gate };
}

/** Pressing an agent that has given up makes it cheat, and no edit mends a check's surroundings. */
function isWorthRetrying({ delivery, evidence }: Judgement): boolean {
  return delivery === "failed" && !evidence.unfinished && !evidence.check?.isHopeless;
}

/** Given before the turn, since a backend's own notices are lost when its turn fails. */
function approvalNotice(approval: ApprovalMode, backend: BackendName): string | undefined {
  if (approval !== "yolo") return undefined;
  return TRAITS[backend].hasOwnShell
    ? `In yolo, only what ${backend}'s own commands do to the stage is in the diff and is judged. Only the OS sandbox, where there is one, keeps them out of the real workspace.`
    : `yolo changes nothing on ${backend}: gravlock runs every command, under its policy.`;
}
