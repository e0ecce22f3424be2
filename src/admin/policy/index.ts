import { GravlockError } from "../../core/errors.ts";
import { AGENT_ROOT, AgentPaths } from "../../gate/agent-paths.ts";
import { ranked, UNRESTRICTED } from "../../policy/decision.ts";
import { type Decision, explain } from "../../policy/index.ts";
import { BOUNDARY } from "../../policy/paths.ts";
import { loadPolicy } from "../../runs/load-policy.ts";
import type { Services } from "../../runs/services.ts";
import { type PolicyQuestion, subjectsOf } from "./subjects.ts";

/** The decision, and what it rests on. */
export interface PolicyAnswer extends Decision {
  /** Every rule that matches, the deciding one first. */
  matches: Decision[];
  notices: string[];
}

/** What policy would say if an agent tried this in the workspace now. Nothing is performed or recorded. */
export async function checkPolicy(
  services: Services,
  workspace: string,
  question: PolicyQuestion,
): Promise<PolicyAnswer> {
  const policy = loadPolicy(services, { workspace });
  const paths = new AgentPaths([workspace, AGENT_ROOT]);
  const notices: string[] = [];
  let found: Decision[];
  try {
    const subjects = await subjectsOf(question, { services, workspace, policy, paths, notices });
    found = subjects.flatMap((subject) => explain(policy, subject));
  } catch (error) {
    if (!(error instanceof GravlockError) || error.code !== "outside_workspace") throw error;
    found = [{ verdict: "deny", rule: BOUNDARY.id, reason: error.reason, code: error.code }];
  }
  const matches = ranked(found);
  return { ...(matches[0] ?? UNRESTRICTED), matches, notices };
}
