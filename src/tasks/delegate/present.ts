import { count, excerpt } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { presentReport } from "../../present/report.ts";
import { footerOf } from "../ask/present.ts";
import type { Delegation } from "./index.ts";

export function presentDelegation(delegation: Delegation, next: string | undefined): Document {
  const { summary, attempts, agent, change } = delegation;
  // With no change, the agent's words are all there is: a plan, or why it gave up.
  const words = change ? excerpt(summary) : summary;
  const more = words ? [`The agent's own account, unchecked (${count(attempts, "attempt")}):\n${words}`] : [];
  return presentReport(delegation, {
    needsChange: true,
    next,
    more,
    footer: agent ? footerOf(agent) : undefined,
  });
}
