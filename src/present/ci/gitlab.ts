import { oneLine } from "../columns.ts";
import type { AnnotatedRun } from "./annotations.ts";
import { defuse } from "./defuse.ts";

const SEVERITIES = { critical: "critical", high: "major", medium: "minor", low: "info" };

/** A Code Quality report. Every entry must have a path and a line, so one that has none gets the first there is. */
export function toGitlab({ annotations }: AnnotatedRun): string {
  const entries = annotations.map(({ rule, severity, message, path = ".", lines, fingerprint }) => ({
    description: oneLine(message),
    check_name: `gravlock/${rule}`,
    fingerprint,
    severity: rule === "incomplete" ? "blocker" : SEVERITIES[severity],
    location: { path, lines: { begin: lines?.start ?? 1 } },
  }));
  return `${defuse(JSON.stringify(entries, null, 2))}\n`;
}
