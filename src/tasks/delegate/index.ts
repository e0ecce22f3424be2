import { GravlockError, toGravlockError } from "../../core/errors.ts";
import type { ApprovalMode, Runtime } from "../../core/runtime.ts";
import type { Settings } from "../../core/settings.ts";
import { chooseCheck } from "../../runs/check.ts";
import { scopeOf } from "../../runs/gate.ts";
import { gather } from "../../runs/gather.ts";
import type { Requester } from "../../runs/person.ts";
import type { Run } from "../../runs/run.ts";
import type { Pasted } from "../ask/index.ts";
import { type AgentReport, runAgent } from "./agent.ts";
import type { DelegateArguments } from "./definition.ts";

export interface DelegateRequest extends DelegateArguments {
  by: Requester;
  pasted?: Pasted;
  runtime?: Runtime;
  /** Apply the change if it is verified. */
  apply?: boolean;
}

export interface Delegation extends AgentReport {
  /** Whether the change is now in the user's files. */
  applied: boolean;
}

// Nobody is there to ask and every edit is staged, so `default` and `auto_edit` come to the same.
const REACH: Record<ApprovalMode, number> = { plan: 0, default: 1, auto_edit: 1, yolo: 2 };

/** Has an agent do a task on a stage, checks the result, and stores the change with its verdict. */
export async function delegate(request: DelegateRequest, run: Run): Promise<Delegation> {
  const scope = await scopeOf(run);
  const approval = approvalFor(request, scope.settings);
  const chosen = approval === "plan" ? undefined : await chooseCheck(request, scope);
  const check = chosen && { ...chosen, isReadByModel: true };
  const context = await gather({ prompt: request.task, files: request.files, pasted: request.pasted }, run);
  const report = await runAgent({ ...request, context, check, approval }, run, scope);
  const applied = request.apply === true && (await applyIfVerified(report, run));
  return { ...report, applied };
}

/** The mode of one run. A calling model can ask for less than the user's config grants, and never for more. */
function approvalFor({ approvalMode, by }: DelegateRequest, settings: Settings): ApprovalMode {
  if (approvalMode === undefined) return settings.approvalMode;
  if (by === "command line" || REACH[approvalMode] <= REACH[settings.approvalMode]) return approvalMode;
  const reason = `A tool argument cannot grant the approval mode ${approvalMode}.`;
  const remedy = `Leave it out, or have the user set "approvalMode": "${approvalMode}" in gravlock's config.json.`;
  throw new GravlockError("policy_denied", reason, remedy);
}

async function applyIfVerified({ change, delivery }: AgentReport, run: Run): Promise<boolean> {
  if (delivery !== "verified") {
    if (change) run.notify("The change was not applied, since it is not verified.");
    return false;
  }
  try {
    const { applyChange } = await import("../apply/index.ts");
    const request = { run: run.id, by: "user", isOwnRun: true, signal: run.signal } as const;
    run.notify(...(await applyChange(run.services, request)).notices);
    return true;
  } catch (error) {
    run.notify(`The change is stored, but was not applied. ${toGravlockError(error).message}`);
    return false;
  }
}
