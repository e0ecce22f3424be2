import type { Delivery } from "../../core/change.ts";
import { count, duration, excerpt, grouped } from "../../core/wording.ts";
import { columns, oneLine } from "../../present/columns.ts";
import type { Document } from "../../present/pages.ts";
import { nextStep, presentReport } from "../../present/report.ts";
import type { Requester } from "../../runs/person.ts";
import { footerOf } from "../ask/present.ts";
import type { CandidateReport } from "./candidates.ts";
import type { DelegateRequest, Delegation } from "./index.ts";

const UNFINISHED: readonly (Delivery | null)[] = ["partial", "failed", "error", "cancelled"];
const MAX_REASON_CHARS = 300;

export function presentDelegation(delegation: Delegation, { by, apply }: DelegateRequest): Document {
  const { summary, attempts, agent, change, applied, candidates } = delegation;
  // With no change, the agent's words are all there is: a plan, or why it gave up.
  const words = change ? excerpt(summary) : summary;
  const account = words && `The agent's own account, unchecked (${count(attempts, "attempt")}):\n${words}`;
  const next = [nextStep(delegation, by, applied), howToResume(delegation, by)].filter(Boolean).join("\n");
  const document = presentReport(delegation, {
    needsChange: true,
    next: applied ? `Applied. ${next}` : next,
    more: [candidates ? describeCandidates(candidates, change !== null) : "", account],
    footer: agent ? footerOf(agent) : undefined,
  });
  if (delegation.planned && !apply) return { ...document, failed: false, exit: "done" };
  return apply && !applied && document.exit === "done" ? { ...document, exit: "failed" } : document;
}

function howToResume({ change, delivery }: Delegation, by: Requester): string | undefined {
  if (change === null || !UNFINISHED.includes(delivery)) return undefined;
  return by === "caller"
    ? `To resume it, call delegate with from="${change}".`
    : `To resume it: gravlock delegate --from ${change}`;
}

function describeCandidates(candidates: readonly CandidateReport[], hasChange: boolean): string {
  const rows = candidates.map(({ run, model, delivery, proof, othersTests, usage, ...rest }) => [
    run,
    model ?? "default",
    proof ? `${delivery} (${proof})` : delivery,
    othersTests ? `${othersTests.passed} of ${othersTests.passed + othersTests.failed}` : "-",
    `+${rest.added} -${rest.removed}`,
    duration(rest.durationMs),
    usage ? grouped(usage.input + usage.output) : "-",
  ]);
  const errors = candidates.filter(({ delivery }) => delivery === "error");
  return [
    `${count(candidates.length, "candidate")}, best first.${hasChange ? " The change is the first one's; the others apply by their own ids." : ""}`,
    columns([["run", "model", "verdict", "others' tests", "size", "time", "tokens"], ...rows], "  "),
    ...errors.map(({ run, reason }) => `  ${run}: ${oneLine(reason, MAX_REASON_CHARS)}`),
  ].join("\n");
}
