import { occurrences } from "../../executor/edit/occurrences.ts";
import type { ChangedFile } from "./changed-file.ts";
import type { Claim } from "./read-reply.ts";
import { compareSeverity } from "./severity.ts";

interface LocatedClaim extends Claim {
  endLine: number;
}

/** Its quote is at these lines of this file. */
export interface Finding extends LocatedClaim {
  /** The quote is of code that the change removes, and the lines are those of the old file. */
  removed: boolean;
  /** The line that the model gave, if it was wrong. */
  correctedFrom: number | null;
}

export interface Unconfirmed extends LocatedClaim {
  reason: "quote_not_found" | "file_not_in_change";
}

const LINE_NUMBER = /^[ \t]*\d+\|/gm;

/** Looks for each claim's quote in the change. Both lists have the most severe first, and no repeats. */
export function confirmClaims(
  claims: readonly Claim[],
  files: readonly ChangedFile[],
): { findings: Finding[]; unconfirmed: Unconfirmed[] } {
  const byPath = new Map([
    ...files.map((file): [string, ChangedFile] => [file.from, file]),
    ...files.map((file): [string, ChangedFile] => [file.path, file]),
  ]);
  const findings: Finding[] = [];
  const unconfirmed: Unconfirmed[] = [];
  for (const claim of claims) {
    const file =
      byPath.get(claim.file) ?? byPath.get(claim.file.replaceAll("\\", "/").replace(/^[ab.]\//, ""));
    const finding = file && confirm(claim, file);
    const reason = file ? "quote_not_found" : "file_not_in_change";
    if (finding) findings.push(finding);
    else unconfirmed.push({ ...claim, endLine: claim.endLine ?? claim.startLine, reason });
  }
  return { findings: ordered(findings), unconfirmed: ordered(unconfirmed) };
}

function confirm(claim: Claim, file: ChangedFile): Finding | undefined {
  const now = place(claim, file, false);
  if (now?.correctedFrom === null) return now;
  const old = place(claim, file, true);
  // A removed check often has a twin elsewhere in the file, which is not what was meant.
  return old?.correctedFrom === null && removes(file.diff.toString(), old) ? old : (now ?? old);
}

function place(claim: Claim, file: ChangedFile, removed: boolean): Finding | undefined {
  const text = unindented((removed ? file.before : file.after).toString());
  // As given first, since a file's own lines can look numbered.
  for (const given of [claim.quote, claim.quote.replace(LINE_NUMBER, "")]) {
    const quote = unindented(given).trim();
    const startLine = quote === "" ? undefined : nearestLine(text, quote, claim.startLine);
    if (startLine === undefined) continue;
    const endLine = startLine + quote.split("\n").length - 1;
    const correctedFrom = [0, startLine].includes(claim.startLine) ? null : claim.startLine;
    return { ...claim, file: file.path, startLine, endLine, quote: given, removed, correctedFrom };
  }
  return undefined;
}

/** Whether a diff takes away any of these lines of the old file. */
function removes(diff: string, { startLine, endLine }: LocatedClaim): boolean {
  let line = Number.NaN;
  for (const text of diff.split("\n")) {
    if (text.startsWith("@@ -")) line = Number.parseInt(text.slice(4), 10);
    else if (text.startsWith("-") && line >= startLine && line <= endLine) return true;
    else if (/^[- ]/.test(text)) line++;
  }
  return false;
}

function unindented(text: string): string {
  return text.replace(/\r?\n[ \t]*/g, "\n");
}

function nearestLine(text: string, quote: string, wanted: number): number | undefined {
  let nearest: number | undefined;
  let [line, lineEnd] = [1, text.indexOf("\n")];
  for (const at of occurrences(text, quote)) {
    for (; lineEnd !== -1 && lineEnd < at; line++) lineEnd = text.indexOf("\n", lineEnd + 1);
    if (nearest === undefined || Math.abs(line - wanted) < Math.abs(nearest - wanted)) nearest = line;
    if (line >= wanted) break;
  }
  return nearest;
}

function ordered<T extends LocatedClaim>(findings: readonly T[]): T[] {
  const keyOf = ({ severity, file, startLine, problem }: T) =>
    JSON.stringify([severity, file, startLine, problem]);
  return [...new Map(findings.map((finding) => [keyOf(finding), finding])).values()].sort(
    (a, b) =>
      compareSeverity(a.severity, b.severity) ||
      Number(a.file > b.file) - Number(a.file < b.file) ||
      a.startLine - b.startLine,
  );
}
