import type { Check } from "../../checks/check.ts";
import type { Context } from "../../context/gather.ts";
import { toolboxOf } from "../../conversation/toolbox.ts";
import { toGravlockError } from "../../core/errors.ts";
import type { Assessment, Ending } from "../../gate/gate.ts";
import type { Run } from "../../runs/run.ts";
import { type Provenance, provenanceOf } from "../ask/index.ts";
import { approvalNotice } from "./approval.ts";
import { briefing } from "./briefing.ts";
import { unfinishedIn } from "./giving-up.ts";
import type { StagedAgent } from "./stage-agent.ts";

/** The agent's side of a delegation. */
export interface Account {
  attempts: number;
  /** What it says of its work, in its own words and unchecked. */
  summary: string;
  /** Null if no attempt got to its end. */
  agent: Provenance | null;
}

/** Lets the agent work, and hands a failed check back to it until the attempts run out. Never rejects. */
export async function attemptTask(
  { context, check, attempts }: { context: Context; check: Check | undefined; attempts: number },
  { conversation, gate, workspace, approval }: StagedAgent,
  run: Run,
): Promise<{ account: Account; ending: Ending; assessment?: Assessment }> {
  const account: Account = { attempts: 0, summary: "", agent: null };
  let assessment: Assessment | undefined;
  let agentStatus: string | null = null;
  try {
    do {
      account.attempts++;
      agentStatus = null;
      const failed = assessment?.evidence.check?.report;
      const said = await conversation.send(async (listener) => {
        run.notify(approvalNotice(approval, listener.runtime.backend));
        const tools = toolboxOf(gate, listener, approval === "plan" ? "look" : "all");
        const access = {
          kind: "edit",
          folder: gate.folder,
          tools,
          workspace,
          roots: run.roots,
          approval,
        } as const;
        return { ...briefing({ context, check, approval, failed, gate }, listener), access };
      });
      if (said.partial) run.notify(`The agent stopped early. ${said.partial}`);
      account.summary = said.text.trim();
      account.agent = provenanceOf(said, run);
      agentStatus = said.agentStatus;
      run.status(check ? `Running ${check.command}` : "Taking the diff");
      assessment = await gate.assess({
        agentStatus,
        check,
        unfinished: said.partial ?? unfinishedIn(said.text),
      });
      // A check that the user cut short has neither passed nor failed.
      run.signal.throwIfAborted();
    } while (isWorthRetrying(assessment) && account.attempts < attempts);
    return { account, ending: { agentStatus, check, error: assessment.evidence.error }, assessment };
  } catch (thrown) {
    const error = toGravlockError(thrown);
    account.summary = error.partialText ?? account.summary;
    return { account, ending: { agentStatus, check, error } };
  }
}

/** Pressing an agent that has given up makes it cheat, and no edit mends a check's surroundings. */
function isWorthRetrying({ delivery, evidence }: Assessment): boolean {
  return delivery === "failed" && !evidence.unfinished && !evidence.check?.isHopeless;
}
