import type { VerifyReport } from "../../checks/check.ts";
import { count, grouped } from "../../core/wording.ts";
import type { Annotation } from "../../present/ci/annotations.ts";
import { formatter } from "../../present/ci/index.ts";
import { oneLine } from "../../present/columns.ts";
import type { VerifyArguments } from "./definition.ts";
import type { Verification } from "./index.ts";

const MAX_LISTED_TESTS = 50;

const LISTS = [
  { list: "broken", severity: "high", title: "Broken", how: "failed because of the change" },
  { list: "lost", severity: "medium", title: "Lost", how: "went missing, or passed only once edited" },
  { list: "stillFailing", severity: "medium", title: "Still failing", how: "failed before the change too" },
  { list: "flaky", severity: "low", title: "Flaky", how: "gave another result when run again" },
] as const;

export function verificationFormatter(format: NonNullable<VerifyArguments["format"]>) {
  return formatter("verify", format, (verification: Verification) => ({
    headline: `delivery: ${verification.delivery}. ${verification.reason}`,
    annotations: annotationsOf(verification),
  }));
}

/** A verdict that fails the job is always an error, whatever the tests did. */
function annotationsOf({ delivery, reason, verify, accepted }: Verification): Annotation[] {
  const verdict = accepted ? [] : [finding("high", `Verdict: ${delivery}`, reason, outputOf(verify))];
  return verify ? [...verdict, ...testLists(verify), ...failuresOf(verify)] : verdict;
}

/** What a failing check printed, if no test speaks for it. */
function outputOf(verify: VerifyReport | null): string | undefined {
  return verify && !verify.passed && verify.failures.length === 0 ? verify.output : undefined;
}

function testLists({ tests, command }: VerifyReport): Annotation[] {
  return LISTS.flatMap(({ list, severity, title, how }) => {
    // A check that names no tests stands in these lists itself.
    const names = tests[list].filter((name) => name !== command);
    if (names.length === 0) return [];
    const shown = names.slice(0, MAX_LISTED_TESTS).map((name) => oneLine(name));
    if (names.length > shown.length) shown.push(`and ${grouped(names.length - shown.length)} more`);
    return finding(severity, `${title} tests`, `${count(names.length, "test")} ${how}.`, shown.join("\n"));
  });
}

function failuresOf({ failures, tests }: VerifyReport): Annotation[] {
  return failures.map(({ name, message }) =>
    finding(tests.broken.includes(name) ? "high" : "medium", "Failure", oneLine(name), message),
  );
}

function finding(
  severity: Annotation["severity"],
  title: string,
  message: string,
  quote?: string,
): Annotation {
  return { rule: "finding", severity, title, message, quote };
}
