import { selectBackends } from "../../backends/select.ts";
import { isBackendConfig, TRAITS } from "../../backends/traits.ts";
import type { Check, VerifyReport } from "../../checks/check.ts";
import type { Context } from "../../context/gather.ts";
import { type Conversation, openConversation, type Recipient } from "../../conversation/index.ts";
import { toolboxOf } from "../../conversation/toolbox.ts";
import { isSameChange } from "../../core/change.ts";
import { type ErrorCode, toGravlockError } from "../../core/errors.ts";
import type { ApprovalMode, BackendName, Runtime } from "../../core/runtime.ts";
import { AGENT_ROOT } from "../../gate/agent-paths.ts";
import type { AgentWork, Gate } from "../../gate/gate.ts";
import type { RunScope } from "../../gate/scope.ts";
import { gateFor } from "../../runs/gate.ts";
import type { AgentEnding, Judge, Judgement } from "../../runs/judge.ts";
import type { Report } from "../../runs/report.ts";
import type { Run } from "../../runs/run.ts";
import { type Provenance, provenanceOf } from "../ask/index.ts";
import { briefing } from "./briefing.ts";
import type { EarlierRun } from "./earlier.ts";
import { FollowUp } from "./follow-up.ts";
import { unfinishedIn } from "./giving-up.ts";
import { type Choices, recordSummary } from "./record.ts";

/** What an agent is to do, and who it is to be. */
export interface AgentTask {
  context: Context;
  check: Check | undefined;
  choices: Choices;
  attempts: number;
  approval: ApprovalMode;
  earlier?: EarlierRun;
  runtime?: Runtime;
}

/** The run that an agent works in. */
export interface AgentRun {
  run: Run;
  scope: RunScope;
  judge: Judge;
}

/** The verdict on an agent's work, with its own side of it. */
export interface AgentReport extends Report {
  attempts: number;
  /** What it says of its work, in its own words and unchecked. */
  summary: string;
  /** Null if no attempt got to its end. */
  agent: Provenance | null;
}

/** These stop an agent without casting any doubt on what it has done so far. */
const LIMITS: readonly ErrorCode[] = ["limit_reached", "quota_exhausted", "over_capacity", "timeout"];

/** Lets an agent work on a stage, hands a failed check back to it until the attempts run out, and stores the change. */
export async function runAgent(
  task: AgentTask,
  { run, scope, judge }: AgentRun,
): Promise<{ report: AgentReport; judgement: Judgement; agentMs: number }> {
  const { check, approval, earlier } = task;
  const followUp = earlier && (await FollowUp.of(earlier, scope));
  const { conversation, gate, hasEdited } = await stageAgent(task, followUp, run, scope);
  const context = (await followUp?.told(task.context)) ?? task.context;
  await judge.checkAhead();
  const reach = {
    kind: "edit",
    folder: gate.folder,
    workspace: scope.workspace,
    roots: run.roots,
    approval,
  } as const;
  const compose = (failed: VerifyReport | undefined) => async (recipient: Recipient) => {
    run.notify(approvalNotice(approval, recipient.runtime.backend));
    if (earlier && !failed && !recipient.remembers && !run.parent)
      run.notify(`The agent was given a summary of run ${earlier.run.id}, in place of its conversation.`);
    const tools = toolboxOf(gate, recipient, approval === "plan" ? "look" : "all");
    const message = await briefing({ ...task, context, failed, gate, scope, roots: run.roots }, recipient);
    return { ...message, access: { ...reach, tools } };
  };
  let agentMs = 0;
  const send = async (failed: VerifyReport | undefined) => {
    const startedAt = performance.now();
    try {
      return await conversation.send(compose(failed));
    } catch (error) {
      if (toGravlockError(error).code !== "unknown_session" || !conversation.forget()) throw error;
      return await conversation.send(compose(failed));
    } finally {
      agentMs += performance.now() - startedAt;
    }
  };
  const assess = async (ending: AgentEnding) => {
    const work = await gate.work();
    if (!ending.error) run.status(check ? `Running ${check.command}` : "Taking the diff");
    // The earlier change is there to be read, and is no part of a plan.
    if (approval === "plan" && !hasEdited(work)) return judge.assess({ ...work, files: [] }, ending);
    const isIdle = task.context.prompt !== "" && !hasEdited(work);
    const unfinished = ending.unfinished ?? followUp?.unfinished(work.files, { isIdle });
    return judge.assess({ ...work, holds: earlier?.holds }, { ...ending, unfinished });
  };

  const account: Omit<AgentReport, keyof Report> = { attempts: 0, summary: "", agent: null };
  let judgement: Judgement | undefined;
  let agentStatus: string | null = null;
  try {
    do {
      account.attempts++;
      agentStatus = null;
      const reply = await send(judgement?.evidence.check?.report);
      if (reply.partial) run.notify(`The agent stopped early. ${reply.partial}`);
      account.summary = reply.text.trim();
      account.agent = provenanceOf(reply, run);
      agentStatus = reply.agentStatus;
      judgement = await assess({ agentStatus, unfinished: reply.partial ?? unfinishedIn(reply.text) });
      // A check that the user cut short has neither passed nor failed.
      run.signal.throwIfAborted();
    } while (isWorthRetrying(judgement) && account.attempts < task.attempts);
  } catch (thrown) {
    const error = toGravlockError(thrown);
    account.summary = error.partialText ?? account.summary;
    const isWorthChecking = LIMITS.includes(error.code) && hasEdited(await gate.work());
    judgement = await assess({
      agentStatus,
      ...(isWorthChecking ? { unfinished: error.message } : { error }),
    });
  }
  const report = { ...(await judge.conclude(judgement)), ...account };
  const owed = followUp?.owed(judgement.work.files) ?? [];
  await recordSummary(scope, report, { isCutOff: agentStatus === null, isPlan: approval === "plan", owed });
  return { report, judgement, agentMs };
}

/** Opens a conversation, and makes a stage that is safe for every backend that it may fall back to. */
async function stageAgent(
  { choices: { model }, runtime, approval }: AgentTask,
  followUp: FollowUp | undefined,
  run: Run,
  scope: RunScope,
): Promise<{ conversation: Conversation; gate: Gate; hasEdited(work: AgentWork): boolean }> {
  const { settings, backends, host } = run.services;
  // Candidates start level, so none of them has the earlier conversation.
  const selected =
    followUp && !run.parent ? await selectBackends(settings.backends, backends, host.now()) : undefined;
  const session = selected && (await followUp?.claimSession(selected.names));
  const mayResend = async () => !hasEdited(await gate.work());
  const conversation = await openConversation(run, { model, runtime, session, unlisted: true, mayResend });
  const traits = [...(await conversation.backends()), ...(selected?.names ?? [])].map((name) => TRAITS[name]);
  // Such a shell would write through the stage's links, into the user's own dependency folders.
  const isolate = approval === "yolo" && traits.some(({ hasOwnShell }) => hasOwnShell);
  const gate: Gate = await gateFor(
    run,
    {
      mode: "stage",
      agentRoots: [AGENT_ROOT],
      leaveOut: isBackendConfig,
      isShared: isolate || traits.some(({ editsByItself }) => editsByItself),
      isolate,
      startFrom: followUp?.files,
    },
    scope,
  );
  const begun = followUp?.files.length ? (await gate.work()).files : [];
  followUp?.requireFit(begun);
  const hasEdited = ({ files, error }: AgentWork) => error !== undefined || !isSameChange(files, begun);
  return { conversation, gate, hasEdited };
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
