import { failsTestsOf, oldTestsFixed } from "../../checks/rivals.ts";
import { verdictOn } from "../../checks/verdict.ts";
import { DELIVERIES } from "../../core/change.ts";
import type { Judgement } from "../../runs/judge.ts";

interface Rankable {
  judgement: Judgement;
  /** Added and removed. */
  lines: number;
}

/** Of the other candidates whose new tests apply to this one, how many it satisfies and how many it does not. */
export interface OthersTests {
  passed: number;
  failed: number;
}

/** Worst first, starting with no check at all. */
const OUTCOMES = [undefined, "failed", "partial", "unverified", "holds", "fixes"];

/** Best first. Each measure decides only among those that the ones before it leave level. */
export async function ranked<T extends Rankable>(
  candidates: readonly T[],
  onFault: (error: unknown) => null,
): Promise<(T & { othersTests: OthersTests | null })[]> {
  const scored = [];
  for (const candidate of candidates) {
    const own = meritsOf(candidate.judgement);
    const others = candidates.filter((other) => other !== candidate).map(({ judgement }) => judgement);
    // Each pair costs a run of the check, which is wasted where the order is settled already.
    const isLevel = others.some((other) => compare(meritsOf(other), own) === 0);
    const othersTests = isLevel ? await tryOn(candidate.judgement, others).catch(onFault) : null;
    const score = [...own, -(othersTests?.failed ?? 0), -candidate.lines];
    scored.push({ score, candidate: { ...candidate, othersTests } });
  }
  return scored.sort((a, b) => compare(b.score, a.score)).map(({ candidate }) => candidate);
}

/** More is better in each. New tests count for nothing here, since a candidate can write as many as it likes. */
function meritsOf({ evidence }: Judgement): number[] {
  const { check, held } = evidence;
  return [
    // A hold says that a person must look, and not that the work is worse.
    DELIVERIES.indexOf(verdictOn({ ...evidence, held: [] }).delivery),
    held.length > 0 ? 0 : 1,
    OUTCOMES.indexOf(check?.outcome),
    check ? oldTestsFixed(check) : 0,
    check ? -(check.report.tests.lost.length + check.report.tests.broken.length) : 0,
  ];
}

/** One other candidate is one vote, however many tests it wrote. */
async function tryOn({ evidence }: Judgement, others: readonly Judgement[]): Promise<OthersTests | null> {
  if (!evidence.check || evidence.check.outcome === "failed") return null;
  const votes = { passed: 0, failed: 0 };
  for (const other of others.flatMap((each) => each.evidence.check ?? [])) {
    const fails = await failsTestsOf(evidence.check, other);
    if (fails !== undefined) votes[fails ? "failed" : "passed"]++;
  }
  return votes.passed + votes.failed > 0 ? votes : null;
}

function compare(one: readonly number[], other: readonly number[]): number {
  return one.map((merit, at) => merit - (other[at] ?? 0)).find((difference) => difference !== 0) ?? 0;
}
