import type { EventBody, Ledger, LedgerEvent } from "../ledger/ledger.ts";
import type { Trial } from "./switch.ts";

/** Findings are read from the chain, so only from this many of the latest runs. */
export const FINDINGS_RUNS = 100;

/** What a candidate's dialect made of a call that another dialect served. */
export type SecondReading = Extract<EventBody, { type: "shadow" }> & {
  /** Its content has the step as `action`, where that differs from the one that was served. */
  event: LedgerEvent;
};

/** One remark that the candidate's readings gave cause for, on the calls of one tool. */
export interface TrialFinding {
  tool: string;
  remark: string;
  calls: number;
  /** The latest run in which to see it. */
  run: string;
}

export async function secondReadingsOf(ledger: Ledger, run: string): Promise<SecondReading[]> {
  return (await ledger.events.of(run)).flatMap((event) =>
    event.body.type === "shadow" ? [{ ...event.body, event }] : [],
  );
}

/** All that is worth telling about a reading. Nothing, if it agrees and would have been performed. */
export function remarksOn({
  agrees,
  code,
  faults = [],
  rangeMismatch,
  decision,
}: Omit<SecondReading, "event">): string[] {
  const isStopped = decision !== undefined && decision.verdict !== "allow";
  return [
    !agrees && code === undefined && "read differently",
    isStopped ? `policy says ${decision.verdict}, by the rule ${decision.rule}` : faults.length === 0 && code,
    ...faults,
    rangeMismatch && "range mismatch",
  ].filter((remark) => typeof remark === "string");
}

/** The remarks on the candidate in the trial's latest runs, commonest first. */
export async function findingsOn(
  ledger: Ledger,
  stable: string,
  { candidate, phase, since }: Trial,
): Promise<TrialFinding[]> {
  // In a canary, the candidate's reading comes second only when the stable dialect had to step in.
  const runtime = phase === "shadow" ? stable : candidate;
  const findings = new Map<string, TrialFinding>();
  const requests = await ledger.runs.list({ runtime, since, limit: FINDINGS_RUNS });
  for (const { id } of [...requests, ...(await ledger.runs.descendants(requests.map(({ id }) => id)))]) {
    for (const reading of await secondReadingsOf(ledger, id)) {
      for (const remark of reading.runtime === candidate ? remarksOn(reading) : []) {
        const key = JSON.stringify([reading.name, remark]);
        const finding = findings.get(key) ?? { tool: reading.name, remark, calls: 0, run: id };
        finding.calls++;
        findings.set(key, finding);
      }
    }
  }
  return [...findings.values()].sort((a, b) => b.calls - a.calls);
}
