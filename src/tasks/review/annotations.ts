import { createHash } from "node:crypto";
import { excerpt, listed } from "../../core/wording.ts";
import type { Annotation } from "../../present/ci/annotations.ts";
import { formatter } from "../../present/ci/index.ts";
import { openRepository } from "../../workspace/git/repository.ts";
import type { Face } from "../task.ts";
import type { Finding } from "./confirm.ts";
import type { ReviewArguments } from "./definition.ts";
import type { Review } from "./index.ts";
import { isGap, omissionNotices } from "./omissions.ts";
import { failureLine, headline, quoteOf } from "./present.ts";

/** Writes a review of that folder in a format. */
export async function reviewFormatter(
  format: NonNullable<ReviewArguments["format"]>,
  folder: string | undefined,
  { services: { system }, signal }: Face,
) {
  // If git is needed and fails, the review itself will say so.
  const repository = folder ? await openRepository({ system, folder, signal }).catch(() => {}) : undefined;
  return formatter("review", format, (review: Review) => ({
    headline: headline(review),
    annotations: annotationsOf(review, repository?.prefix ?? ""),
  }));
}

/** `prefix` leads from the repository's root to the workspace. An unconfirmed finding has no place to mark. */
function annotationsOf(review: Review, prefix: string): Annotation[] {
  const fingerprints = fingerprintsOf(review.findings, prefix);
  const findings = review.findings.map((finding): Annotation => {
    const { severity, file, startLine, endLine, removed } = finding;
    return {
      rule: "finding",
      severity,
      title: `${severity.replace(/^./, (first) => first.toUpperCase())} finding`,
      message: messageOf(finding),
      quote: quoteOf(finding),
      path: prefix + file,
      // The old file's line numbers would mark other code in the new one.
      lines: removed ? undefined : { start: startLine, end: endLine },
      fingerprint: fingerprints.get(finding),
    };
  });
  return review.complete ? findings : [incomplete(review, prefix), ...findings];
}

function messageOf({ problem, suggestion, removed, startLine, foundBy = [] }: Finding): string {
  return [
    excerpt(problem),
    removed && `This is about code that the change removes, at line ${startLine} of the old file.`,
    suggestion && suggestion !== problem && `Suggestion: ${excerpt(suggestion)}`,
    foundBy.length > 0 && `Found by ${listed(foundBy.map(({ model }) => model))}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function incomplete(review: Review, prefix: string): Annotation {
  const gaps = review.omitted.filter(isGap);
  const file = review.failures[0]?.files[0] ?? gaps[0]?.path;
  return {
    rule: "incomplete",
    severity: "critical",
    title: "Incomplete review",
    message: [headline(review), ...review.failures.map(failureLine), ...omissionNotices(gaps)].join("\n"),
    path: file && prefix + file,
  };
}

/** Line numbers move, and a model's words and ratings change. Findings on the same code are told apart by their order. */
function fingerprintsOf(findings: readonly Finding[], prefix: string): Map<Finding, string> {
  const twins = new Map<string, number>();
  const inOrder = findings.toSorted((a, b) => a.startLine - b.startLine);
  return new Map(
    inOrder.map((finding) => {
      const code = JSON.stringify([prefix + finding.file, finding.quote.trim().replace(/\s+/g, " ")]);
      const ordinal = (twins.get(code) ?? 0) + 1;
      twins.set(code, ordinal);
      return [finding, createHash("sha256").update(`${code}${ordinal}`).digest("hex").slice(0, 32)];
    }),
  );
}
