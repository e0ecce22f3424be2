import { count, grouped } from "../../core/wording.ts";
import { oneLine } from "../../present/columns.ts";
import type { Document } from "../../present/pages.ts";
import { nextStep, presentReport } from "../../present/report.ts";
import type { Requester } from "../../runs/person.ts";
import type { StepDifference } from "./compare.ts";
import type { ReplayReport } from "./index.ts";

const MAX_LISTED_DIFFERENCES = 50;
const MAX_VALUE_CHARS = 200;

/** The verdict on a replay, and how it compared if that was asked. */
export function presentReplay(report: ReplayReport, by: Requester, isApplied: boolean): Document {
  const { differences, calls } = report;
  const next = nextStep(report, by, isApplied);
  if (!differences) return presentReport(report, { next });
  const unlisted = differences.length - MAX_LISTED_DIFFERENCES;
  const lines = [
    differences.length === 0 ? "No differences." : `${count(differences.length, "difference")}:`,
    ...differences.slice(0, MAX_LISTED_DIFFERENCES).map((one) => describe(one, calls[one.call - 1]?.name)),
    ...(unlisted > 0 ? [`  and ${grouped(unlisted)} more, which --json shows`] : []),
  ];
  const document = presentReport(report, { next, more: [lines.join("\n")] });
  return differences.length > 0 ? { ...document, failed: true, exit: "failed" } : document;
}

function describe(
  { call, against, field, actual, expected }: StepDifference,
  name: string | undefined,
): string {
  const other = against === "expect" ? "expected" : `${against} reads`;
  if (name === undefined) return `  ${call}. the log has no such call; ${other} ${shown(expected)}`;
  const head = `  ${call}. ${oneLine(name, MAX_VALUE_CHARS)}`;
  if (field === "call") return `${head}: no such call was expected`;
  return `${head}, ${field}: got ${shown(actual)}; ${other} ${shown(expected)}`;
}

function shown(value: unknown): string {
  return value === null ? "none" : oneLine(JSON.stringify(value), MAX_VALUE_CHARS);
}
