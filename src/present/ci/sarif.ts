import { VERSION } from "../../core/version.ts";
import type { AnnotatedRun, Annotation } from "./annotations.ts";
import { defuse } from "./defuse.ts";
import { inertMarkdown } from "./markdown.ts";

const LEVELS = { critical: "error", high: "error", medium: "warning", low: "note" };

/** The rule is part of an alert's identity, so it is not the severity, which a model may rate anew in each run. */
const RULES: Record<Annotation["rule"], { name: string; description: string; help: string }> = {
  finding: {
    name: "A model's finding",
    description: "A model found a fault in this change, and the code that it quoted is there.",
    help: "The quote was checked, and the reasoning was not. Judge it as you would a colleague's comment.",
  },
  incomplete: {
    name: "Incomplete review",
    description: "Some or all of the change was not reviewed.",
    help: "Mend the cause that the message names, and review again.",
  },
};

/** SARIF 2.1.0, for GitHub code scanning and reviewdog. */
export function toSarif({ headline, annotations, notices }: AnnotatedRun): string {
  const rules = Object.entries(RULES).map(([id, { name, description, help }]) => ({
    id,
    shortDescription: { text: name },
    fullDescription: { text: description },
    help: { text: help },
  }));
  // reviewdog reads only results, which is why an incomplete run is one of those too.
  const executionSuccessful = annotations.every(({ rule }) => rule !== "incomplete");
  const toolExecutionNotifications = [
    { level: executionSuccessful ? "note" : "error", message: messageOf(headline) },
    ...notices.map((notice) => ({ level: "warning", message: messageOf(notice) })),
  ];
  const run = {
    tool: { driver: { name: "gravlock", version: VERSION, rules } },
    invocations: [{ executionSuccessful, toolExecutionNotifications }],
    results: annotations.map(resultOf),
  };
  const log = { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] };
  return `${JSON.stringify(log, null, 2)}\n`;
}

/** GitHub takes no result without a path and a line. */
function resultOf({ rule, severity, message, path = ".", lines, fingerprint }: Annotation) {
  const physicalLocation = {
    artifactLocation: { uri: path.split("/").map(encodeURIComponent).join("/") },
    region: { startLine: lines?.start ?? 1, endLine: lines?.end ?? 1 },
  };
  return {
    ruleId: rule,
    level: LEVELS[severity],
    message: messageOf(message),
    locations: [{ physicalLocation }],
    partialFingerprints: { primaryLocationLineHash: fingerprint },
    properties: { severity },
  };
}

/** Its reader may print it to the log, or post it as a comment. Even in SARIF's plain text, `[a](b)` is a link. */
function messageOf(text: string) {
  return { text: defuse(text.replaceAll("](", "] (")), markdown: defuse(inertMarkdown(text)) };
}
