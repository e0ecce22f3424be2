import { toGravlockError } from "../../core/errors.ts";
import type { Runtime } from "../../core/runtime.ts";
import type { Report } from "../../gate/report.ts";
import { chooseCheck } from "../../runs/check.ts";
import { concludeRun, scopeOf } from "../../runs/gate.ts";
import { gather } from "../../runs/gather.ts";
import type { Run } from "../../runs/run.ts";
import type { Pasted } from "../ask/index.ts";
import { approvalFor } from "./approval.ts";
import { type Account, attemptTask } from "./attempts.ts";
import type { DelegateArguments } from "./definition.ts";
import { stageAgent } from "./stage-agent.ts";

export interface DelegateRequest extends DelegateArguments {
  /** A person at the command line, or a calling model, which may have been misled. */
  by: "command line" | "caller";
  pasted?: Pasted;
  runtime?: Runtime;
  /** Land the change if it is verified. */
  apply?: boolean;
}

export interface Delegation extends Report, Account {
  /** Whether the change is now in the user's files. */
  applied: boolean;
}

/** Has an agent do a task on a stage, checks the result, and stores the change with its verdict. */
export async function delegate(request: DelegateRequest, run: Run): Promise<Delegation> {
  const scope = await scopeOf(run);
  const approval = approvalFor(request, scope.settings);
  const chosen = approval === "plan" ? undefined : await chooseCheck(request, scope);
  const check = chosen && { ...chosen, isReadByModel: true };
  const context = await gather({ prompt: request.task, files: request.files, pasted: request.pasted }, run);
  const agent = await stageAgent({ ...request, approval }, run, scope);
  if (check) await agent.gate.checkAhead(check);
  const { account, ending, assessment } = await attemptTask(
    { context, check, attempts: request.attempts },
    agent,
    run,
  );
  const report = await concludeRun(run, agent.gate, ending, assessment);
  const applied = request.apply === true && (await applyIfVerified(report, run));
  return { ...report, ...account, applied };
}

async function applyIfVerified({ change, delivery }: Report, run: Run): Promise<boolean> {
  if (delivery !== "verified") {
    if (change) run.notify("The change was not applied, since it is not verified.");
    return false;
  }
  try {
    const { applyChange } = await import("../apply/index.ts");
    run.notify(
      ...(await applyChange(run.services, { run: run.id, by: "user", isOwnRun: true, signal: run.signal }))
        .notices,
    );
    return true;
  } catch (error) {
    run.notify(`The change is stored, but was not applied. ${toGravlockError(error).message}`);
    return false;
  }
}
