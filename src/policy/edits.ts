import { posix } from "node:path";
import type { FileChange, FileVersion } from "../core/change.ts";
import { decodeText } from "../core/text.ts";
import { count, size } from "../core/wording.ts";
import { builtIn, type Decision, decide, type NamedRule } from "./decision.ts";
import { isRooted } from "./names.ts";
import { explainPath, isOutside, phraseFor, protectionsOf, sheltersProtected } from "./paths.ts";
import type { Policy, SizeMeasure } from "./policy.ts";

export interface EditSubject {
  kind: "edit";
  path: string;
  /** Without it, only the path is judged. */
  change?: FileChange;
  changedLines?: number;
}

const HEAD_LINES = 10;
const HEAD_CHARS = 2_000;
const COMMENT = /^\s*(\/\/|\/?\*|#|--|;|%|<!--|"""|\(\*)/;
const GENERATED_MARKER =
  /@generated\b|<auto-?generated|\bgenerated\b.*\bdo not (edit|modify)|\bdo not (edit|modify)\b.*\bgenerated\b|\b(file|code) (is|was|has been) (auto-?|automatically )generated|^\W*(auto-?|automatically )generated (by|from|file)\b/is;

const EXECUTABLE = 0o111;

export function explainEdit(policy: Policy, { path, change, changedLines }: EditSubject): Decision[] {
  const encoding = policy.encodingOf(path);
  return [
    ...explainPath(policy, path, "write", change && concernsOf(change, encoding)),
    ...(change?.after?.kind === "symlink" ? explainLink(policy, path, change.after) : []),
    ...explainSize(policy, phraseFor(path, "write"), {
      lines: changedLines,
      bytes: change && bytesGained(change, encoding),
    }),
  ];
}

function concernsOf({ before, after }: FileChange, encoding: string | undefined): NamedRule[] {
  const concerns: NamedRule[] = [];
  const review = (name: string, reason: string) =>
    concerns.push({ id: `default: ${name}`, decision: "review", reason });
  if (before?.kind === "file" && saysGenerated(before, encoding)) {
    review("generated marker", "its first lines say that it is generated, so change its source instead");
  }
  if (after?.kind !== "file") return concerns;
  if (before?.kind === "file" && after.mode & ~before.mode & EXECUTABLE)
    review("mode", "it becomes executable");
  if (after.mode & EXECUTABLE && isBinary(after, encoding))
    review("binary", "it is a program that nobody can read as text");
  return concerns;
}

function saysGenerated({ bytes }: FileVersion, encoding: string | undefined): boolean {
  const head = decodeText(bytes, encoding)?.text.slice(0, HEAD_CHARS) ?? "";
  const comments = head.split("\n", HEAD_LINES).filter((line) => COMMENT.test(line));
  return comments.some((_, at) => GENERATED_MARKER.test(comments.slice(at, at + 2).join("\n")));
}

/** A binary has no lines to count and no diff to read, so all of it counts as new. */
function bytesGained({ before, after }: FileChange, encoding: string | undefined): number {
  if (!after) return 0;
  return after.bytes.length - (before && !isBinary(after, encoding) ? before.bytes.length : 0);
}

function isBinary({ bytes }: FileVersion, encoding: string | undefined): boolean {
  return decodeText(bytes, encoding) === undefined;
}

function explainLink(policy: Policy, path: string, link: FileVersion): Decision[] {
  const target = Buffer.from(link.bytes).toString().replaceAll("\\", "/");
  const destination = posix.join(posix.dirname(path), target);
  const what = `A link from ${path} to ${target}`;
  // In `a/../b`, `a` may be a link itself, and then the names do not tell where `..` leads.
  const turnsBack = target
    .replace(/^(\.{1,2}(\/+|$))+/, "")
    .split("/")
    .includes("..");
  if (isRooted(target) || isOutside(destination) || turnsBack) {
    const rule = builtIn("boundary", "a link must stay in the workspace, by a direct and relative path");
    return [decide(rule, what, "outside_workspace")];
  }
  const rules = protectionsOf(policy, destination, "write");
  if (sheltersProtected(policy, path)) rules.push(builtIn("links", "it would redirect a protected path"));
  return rules.map((rule) => decide(rule, what, "protected_path"));
}

const WORDINGS: Record<SizeMeasure, (amount: number) => string> = {
  lines: (amount) => count(amount, "changed line"),
  bytes: size,
  files: (amount) => count(amount, "file"),
};

/** The thresholds that these amounts go past. */
export function explainSize(
  policy: Policy,
  what: string,
  amounts: Partial<Record<SizeMeasure, number>>,
): Decision[] {
  return [...policy.written.limits, ...policy.defaults.limits].flatMap((rule) => {
    const [amount = 0, worded] = [amounts[rule.measure], WORDINGS[rule.measure]];
    if (amount <= rule.most) return [];
    const reason = `it comes to ${worded(amount)}, and the limit is ${worded(rule.most)}`;
    return [decide({ ...rule, reason }, what, "too_large")];
  });
}
