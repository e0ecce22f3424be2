import { count, excerpt, listed, printable } from "../../core/wording.ts";
import type { Document } from "../../present/pages.ts";
import { footerOf } from "../ask/present.ts";
import type { Finding, Unconfirmed } from "./confirm.ts";
import type { Review } from "./index.ts";
import { compareSeverity, SEVERITIES, type Severity } from "./severity.ts";

const MAX_QUOTE_CHARS = 600;
const DOUBTS = {
  quote_not_found: "the quote is not in the file",
  file_not_in_change: "the file is not in the change, nor one that the model may see",
};

export function presentReview(review: Review, failOn?: Severity): Document {
  const { findings, unconfirmed, failures, provenance } = review;
  return {
    blocks: [
      headline(review),
      failures.map(failureLine).join("\n"),
      ...findings.map((finding) => described(finding, remarksOn(finding))),
      unconfirmed.length > 0 ? "Unconfirmed, so perhaps invented:" : "",
      ...unconfirmed.map((finding) => described(finding, [DOUBTS[finding.reason]])),
    ].filter(Boolean),
    footer: provenance ? footerOf(provenance) : undefined,
    failed: !review.complete,
    exit: countAtOrAbove(failOn, findings) > 0 ? "failed" : undefined,
  };
}

export function uncountedNotice({ unconfirmed }: Review, failOn: Severity | undefined): string | undefined {
  const doubted = countAtOrAbove(failOn, unconfirmed);
  if (doubted === 0) return undefined;
  return `--fail-on does not count ${count(doubted, "unconfirmed finding")} at or above ${failOn}.`;
}

function countAtOrAbove(bar: Severity | undefined, findings: readonly { severity: Severity }[]): number {
  return findings.filter(({ severity }) => bar && compareSeverity(severity, bar) <= 0).length;
}

export function headline(review: Review): string {
  const { complete, reviewed, omitted, parts, failures } = review;
  const left = omitted.length > 0 ? ` ${count(omitted.length, "changed file")} left out.` : "";
  const models = [...new Set(failures.flatMap(({ model }) => model ?? []))];
  const who = models.length > 0 ? listed(models) : `${failures.length} of ${count(parts, "part")}`;
  const failed = failures.length > 0 ? `: ${who} failed` : "";
  const warning = complete ? "" : `This review is INCOMPLETE${failed}. `;
  if (parts === 0) return left ? `${warning}Nothing was reviewed.${left}` : "There are no changes to review.";
  const split = parts > 1 && complete ? ` in ${parts} parts` : "";
  return `${warning}Reviewed ${count(reviewed.length, "file")}${split}: ${tally(review)}.${left}`;
}

export function failureLine({ files, code, message, model }: Review["failures"][number]): string {
  return `Not fully reviewed${model ? ` by ${printable(model)}` : ""}: ${listed(files)}. ${code}: ${message}`;
}

function tally({ findings, unconfirmed, complete }: Review): string {
  const doubted = unconfirmed.length > 0 ? `, ${unconfirmed.length} unconfirmed` : "";
  if (findings.length === 0)
    return doubted ? `no confirmed findings${doubted}` : `no findings${complete ? "" : " so far"}`;
  const bySeverity = SEVERITIES.flatMap((severity) => {
    const { length } = findings.filter((finding) => finding.severity === severity);
    return length > 0 ? `${length} ${severity}` : [];
  });
  return `${count(findings.length, "finding")} (${bySeverity.join(", ")})${doubted}`;
}

function remarksOn({ removed, correctedFrom, inChange }: Finding): string[] {
  return [
    ...(inChange ? [] : ["outside the change"]),
    ...(removed ? ["removed code, at its old lines"] : []),
    ...(correctedFrom === null ? [] : [`corrected from line ${correctedFrom}`]),
  ];
}

/** The model's words are indented, so that none of them can pass for a line of ours. */
function described(finding: Finding | Unconfirmed, given: readonly string[]): string {
  const { severity, file, startLine, endLine, problem, suggestion, foundBy = [] } = finding;
  const models = foundBy.map(({ model }) => printable(model));
  const remarks = models.length > 0 ? [...given, `found by ${models.join(", ")}`] : given;
  const lines = endLine > startLine ? `:${startLine}-${endLine}` : `:${startLine}`;
  const marked = (mark: string, text: string) =>
    text.split(/\r\n?|\n/).map((line) => `${mark}${line}`.trimEnd());
  return [
    `[${severity}] ${printable(file)}${startLine > 0 ? lines : ""}${remarks.length > 0 ? ` (${remarks.join("; ")})` : ""}`,
    ...marked("  ", excerpt(problem)),
    ...foundBy
      .filter((other) => other.problem !== problem)
      .flatMap((other) => marked("  ", `${other.model}: ${excerpt(other.problem)}`)),
    ...marked("  > ", quoteOf(finding)),
    ...(suggestion && suggestion !== problem ? marked("  ", `Suggestion: ${excerpt(suggestion)}`) : []),
  ].join("\n");
}

export function quoteOf({ quote }: Finding | Unconfirmed): string {
  const indent = /^[ \t]*/.exec(quote)?.[0] ?? "";
  return excerpt(quote.replaceAll(`\n${indent}`, "\n"), MAX_QUOTE_CHARS);
}
