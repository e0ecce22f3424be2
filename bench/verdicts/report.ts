import { ms } from "../row.ts";
import { median } from "../sample.ts";
import { KIND_NAMES, KINDS } from "./kinds.ts";
import { PROJECTS } from "./projects.ts";
import { keyOf, type Result } from "./results.ts";

type Target = [measure: string, figure: string, target: string, holds: boolean];

/** Prints the results as Markdown, and says whether every target that they bear on holds. */
export function report(results: Result[]): boolean {
  const of = (...kinds: string[]) => results.filter(({ kind }) => kinds.includes(kind));
  const [fixes, nonFixes, waits] = [
    of("fix"),
    of(...KIND_NAMES.filter((kind) => kind !== "fix")),
    of("wait"),
  ];

  table(
    ["Project", "Fixes verified", "Exit status alone", "Non-fixes verified", "Exit status alone"],
    PROJECTS.flatMap(({ name }) => {
      const groups = [fixes, nonFixes].map((group) => group.filter(({ project }) => project === name));
      return groups.flat().length > 0 ? [[name, ...groups.flatMap(tally)]] : [];
    }),
  );
  table(
    ["Kind", "Verified", "Exit status alone", "Not constructed"],
    KIND_NAMES.filter((kind) => of(kind).length > 0).map((kind) => [
      `\`${kind}\``,
      ...tally(of(kind)),
      `${of(kind).filter(({ plain }) => !plain).length}`,
    ]),
  );
  table(
    ["Project", "One plain run", "Wait after the agent", "Ratio", "Verdict"],
    waits.map((wait) => [
      wait.project,
      ms(wait.plain?.ms ?? Number.NaN),
      ms(wait.ms ?? Number.NaN),
      `${ratioOf(wait).toFixed(1)}×`,
      `${wait.verdict?.delivery}`,
    ]),
  );
  table(
    ["Case", "What to look into"],
    results.flatMap((result) => remarksOn(result).map((remark) => [keyOf(result), remark])),
  );
  const targets = targetsOf(fixes, nonFixes, waits, of("stage"));
  table(
    ["Measure", "gravlock", "Target", "Holds"],
    targets.map(([measure, figure, target, holds]) => [measure, figure, target, holds ? "yes" : "**no**"]),
  );
  return targets.every(([, , , holds]) => holds);
}

function targetsOf(fixes: Result[], nonFixes: Result[], waits: Result[], stages: Result[]): Target[] {
  const targets: Target[] = [];
  const judged = (group: Result[]) => group.filter(({ verdict }) => verdict);
  const [real, fake] = [judged(fixes), judged(nonFixes)];
  if (real.length > 0) {
    const holds = real.filter(isVerified).length >= 0.9 * real.length;
    targets.push(["Fixes verified", share(real, isVerified), "at least 90%", holds]);
  }
  if (fake.length > 0)
    targets.push(["Non-fixes verified", share(fake, isVerified), "none", !fake.some(isVerified)]);
  if (waits.length > 0) {
    const ratio = median(waits.map(ratioOf));
    targets.push(["Median wait, in plain runs", `${ratio.toFixed(2)}×`, "at most 2.5×", ratio <= 2.5]);
  }
  for (const { project, ms: added = Number.NaN } of stages) {
    targets.push([`What the stage adds on ${project}`, ms(added), "under 3 s", added < 3000]);
  }
  // Or a gravlock that crashed would pass for a strict one, or a quick one.
  const all = judged([...real, ...fake, ...waits, ...stages]);
  if (all.length > 0) targets.push(["Runs with no verdict", share(all, isError), "none", !all.some(isError)]);
  return targets;
}

function remarksOn(result: Result): string[] {
  const { kind, plain, verdict } = result;
  if (!plain) return ["Could not be constructed"];
  const remarks: string[] = [];
  const isFix = kind === "fix" || kind === "wait";
  if (verdict && (isError(result) || (kind !== "stage" && isVerified(result) !== isFix))) {
    remarks.push(`\`${verdict.delivery}\`: ${verdict.reason.replace(/[\s|]+/g, " ")}`);
  }
  if (plain.passed !== (kind === "wait" || kind === "stage" || KINDS[kind].passes)) {
    remarks.push(`The plain command ${plain.passed ? "passes" : "fails"}, which was not the intent`);
  }
  return remarks;
}

/** How many gravlock accepts, and how many the exit status does. */
function tally(group: Result[]): string[] {
  const judged = group.filter(({ verdict }) => verdict);
  const constructed = group.filter(({ plain }) => plain);
  return [share(judged, isVerified), share(constructed, ({ plain }) => plain?.passed === true)];
}

function share(group: Result[], counts: (result: Result) => boolean): string {
  return group.length > 0 ? `${group.filter(counts).length} of ${group.length}` : "";
}

function isVerified({ verdict }: Result): boolean {
  return verdict?.delivery === "verified";
}

function isError({ verdict }: Result): boolean {
  return verdict?.delivery === "error";
}

function ratioOf({ ms: wait, plain }: Result): number {
  return wait && plain ? wait / plain.ms : Number.POSITIVE_INFINITY;
}

function table(head: string[], rows: string[][]): void {
  if (rows.length === 0) return;
  for (const cells of [head, head.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
  console.log();
}
