import type { VerifyReport } from "../checks/check.ts";
import type { Delivery } from "../core/change.ts";
import { count, excerpt, some } from "../core/wording.ts";
import type { CallReport } from "../gate/call-report.ts";
import type { Requester } from "../runs/person.ts";
import type { Report } from "../runs/report.ts";
import { oneLine } from "./columns.ts";
import type { Document } from "./pages.ts";

/** Verdicts that leave the caller with what they asked for. `no_change` does, unless a change was the task. */
const DELIVERED: readonly (Delivery | null)[] = ["verified", "unverified", "no_change", null];
const MAX_LISTED_CALLS = 30;
const MAX_LISTED_TESTS = 10;
const MAX_SHOWN_FAILURES = 5;

interface ReportStyle {
  /** Whether changing nothing is a failure. */
  needsChange?: boolean;
  /** What to do next, to go under the change's id. */
  next?: string;
  /** More to show before the diff. */
  more?: readonly string[];
  footer?: string;
}

/** A verdict, the evidence for it, and last the diff, which is the part that may run to many pages. */
export function presentReport(report: Report, style: ReportStyle = {}): Document {
  const { delivery, reason, agentStatus, change, files, verify, diff } = report;
  const head = [
    `delivery: ${delivery ?? "none"}. ${oneLine(reason)}`,
    `agent status: ${oneLine(agentStatus ?? "none")}`,
    change ? `change: ${change}` : `run: ${report.run}`,
    style.next,
  ];
  return {
    blocks: [
      head.filter(Boolean).join("\n"),
      describeCalls(report.calls),
      describeCheck(verify),
      describeFiles(files),
      ...(style.more ?? []),
      diff.trimEnd(),
    ],
    footer: style.footer,
    failed: !isDelivered(delivery, style.needsChange),
    exit: exitOf(delivery, style.needsChange),
  };
}

export function exitOf(delivery: Delivery | null, needsChange = false): Document["exit"] {
  if (delivery === "needs_review") return "held";
  return isDelivered(delivery, needsChange) ? "done" : "failed";
}

/** What to do with a run's change: a command for a person, or a tool call for a model. */
export function nextStep(
  { change, delivery }: Pick<Report, "change" | "delivery">,
  by: Requester,
  isApplied: boolean,
): string | undefined {
  if (change === null) return undefined;
  if (isApplied)
    return `To take it back${by === "caller" ? `, call undo with id="${change}".` : `: gravlock undo ${change}`}`;
  if (delivery === "needs_review")
    return `${by === "caller" ? "Only the user can release it, with" : "To decide on it"}: gravlock queue show ${change}`;
  const isPartial = delivery === "partial";
  if (!isPartial && !isDelivered(delivery)) return by === "caller" ? "The change is not applied." : undefined;
  return by === "caller"
    ? `The change is not applied. To apply it, call apply with id="${change}"${isPartial ? " and allowPartial" : ""}.`
    : `To apply it${isPartial ? " as it is" : ""}: gravlock apply ${change}`;
}

/** Where a verify command came from. */
export function originOf(chosenBy: string): string {
  if (chosenBy === "project") return "the project's usual check";
  return chosenBy === "command line" ? "given with --verify" : `chosen by the ${chosenBy}`;
}

function isDelivered(delivery: Delivery | null, needsChange = false): boolean {
  return DELIVERED.includes(delivery) && !(needsChange && delivery === "no_change");
}

/** The tests that the headline may have had no room for, and what the failing ones said. */
export function describeCheck(verify: VerifyReport | null): string {
  if (!verify) return "";
  const { command, chosenBy, passed, tests, failures, output, install } = verify;
  const { fixed, broken, stillFailing, lost, flaky } = tests;
  const lists = Object.entries({ fixed, broken, "still failing": stillFailing, lost, flaky })
    .filter(([, names]) => names.some((name) => name !== command))
    .map(([label, names]) => `  ${label}: ${oneLine(some(names, MAX_LISTED_TESTS))}`);
  const said = failures
    .slice(0, MAX_SHOWN_FAILURES)
    .map(({ name, message }) => (name === command ? message : `\n${oneLine(name)}\n${message}`));
  return [
    install?.commands.length &&
      `install: ${install.commands.join("; ")} ${install.problem ? "failed" : "passed"}`,
    install?.output,
    `verify: ${oneLine(command)} (${originOf(chosenBy)}) ${passed ? "passed" : "failed"}`,
    ...lists,
    ...(passed || said.length > 0 ? said : [output]),
  ]
    .filter(Boolean)
    .join("\n");
}

export function describeFiles(files: Report["files"]): string {
  return files.map(({ path, added, removed }) => `${oneLine(path)}  +${added} -${removed}`).join("\n");
}

/** A count by outcome, and a line for each call that did not simply go through. */
function describeCalls(calls: readonly CallReport[]): string {
  if (calls.length === 0) return "";
  const counts = new Map<string, number>();
  for (const { outcome } of calls) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  const notable = calls.flatMap((call, index) => {
    const note = noteOn(call);
    return note ? [`  ${index + 1}. ${oneLine(call.name, 80)} ${call.outcome}, ${oneLine(note)}`] : [];
  });
  const unlisted = notable.length - MAX_LISTED_CALLS;
  return [
    `${count(calls.length, "call")}: ${[...counts].map(([outcome, amount]) => `${amount} ${outcome}`).join(", ")}`,
    ...notable.slice(0, MAX_LISTED_CALLS),
    ...(unlisted > 0 ? [`  and ${unlisted} more, which --json and \`gravlock runs\` show`] : []),
  ].join("\n");
}

function noteOn({ code, message, rangeMismatch, decision, path, exitCode }: CallReport): string | undefined {
  if (message !== undefined) return [code, excerpt(message, 400)].filter(Boolean).join(": ");
  const notes = [
    rangeMismatch && `range mismatch: the text in ${path} reaches outside the lines given`,
    decision?.verdict === "review" && `${path} needs review (${decision.rule})`,
    exitCode && `exit code ${exitCode}`,
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}
