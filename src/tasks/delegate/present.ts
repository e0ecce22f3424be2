import { count, excerpt } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { nextStep, presentReport } from "../../present/report.ts";
import { footerOf } from "../ask/present.ts";
import type { DelegateRequest, Delegation } from "./index.ts";

export function presentDelegation(delegation: Delegation, { by, apply }: DelegateRequest): Document {
  const { summary, attempts, agent, change, applied } = delegation;
  // With no change, the agent's words are all there is: a plan, or why it gave up.
  const words = change ? excerpt(summary) : summary;
  const more = words ? [`The agent's own account, unchecked (${count(attempts, "attempt")}):\n${words}`] : [];
  const next = nextStep(delegation, by, applied);
  const document = presentReport(delegation, {
    needsChange: true,
    next: applied ? `Applied. ${next}` : next,
    more,
    footer: agent ? footerOf(agent) : undefined,
  });
  return apply && !applied && document.exit === "done" ? { ...document, exit: "failed" } : document;
}
