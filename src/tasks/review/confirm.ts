import { occurrences } from "../../executor/edit/occurrences.ts";
import { type ChangedFile, changedLines } from "./changed-file.ts";
import type { Claim } from "./read-reply.ts";
import { compareSeverity } from "./severity.ts";
import type { ReviewedTree } from "./tree.ts";

export interface CreditedClaim extends Claim {
  /** Set when several models review: each that reported it, in its own words. */
  foundBy?: (Pick<Claim, "severity" | "problem" | "suggestion"> & { model: string })[];
}

interface LocatedClaim extends CreditedClaim {
  endLine: number;
}

/** Its quote is at these lines of this file. */
export interface Finding extends LocatedClaim {
  /** The quote is of code that the change removes, and the lines are those of the old file. */
  removed: boolean;
  /** The line that the model gave, if it was wrong. */
  correctedFrom: number | null;
  /** False for a file that the reviewed change leaves as it is, such as a caller. */
  inChange: boolean;
}

export interface Unconfirmed extends LocatedClaim {
  reason: "quote_not_found" | "file_not_in_change";
}

type PlacedClaim = Omit<Finding, "inChange">;

const LINE_NUMBER = /^[ \t]*\d+\|/gm;

/**
 * Looks for each claim's quote in the change or, for another file, in the project as the change leaves it. Both lists
 * have the most severe first, and no repeats.
 */
export async function confirmClaims(
  claims: readonly CreditedClaim[],
  files: readonly ChangedFile[],
  { read }: Pick<ReviewedTree, "read">,
): Promise<{ findings: Finding[]; unconfirmed: Unconfirmed[] }> {
  const byPath = new Map([
    ...files.map((file): [string, ChangedFile] => [file.from, file]),
    ...files.map((file): [string, ChangedFile] => [file.path, file]),
  ]);
  const fileNamed = async (typed: string) => {
    const tidy = typed.replaceAll("\\", "/").replace(/^(?:[ab.]|\/workspace)\//, "");
    const changed = byPath.get(typed) ?? byPath.get(tidy);
    const other = changed ? undefined : ((await read(typed)) ?? (await read(tidy)));
    return changed ?? (other && (byPath.get(other.path) ?? other));
  };
  const findings: Finding[] = [];
  const unconfirmed: Unconfirmed[] = [];
  let last: { typed: string; file: Awaited<ReturnType<typeof fileNamed>> } | undefined;
  // By file, so that each is read once and only one is held.
  for (const claim of claims.toSorted(byFile)) {
    if (last?.typed !== claim.file) last = { typed: claim.file, file: await fileNamed(claim.file) };
    const { file } = last;
    const finding = file && ("diff" in file ? confirmInChange(claim, file) : place(claim, file));
    const reason = file ? "quote_not_found" : "file_not_in_change";
    if (finding) findings.push({ ...finding, inChange: "diff" in file });
    else unconfirmed.push({ ...claim, endLine: claim.endLine ?? claim.startLine, reason });
  }
  return { findings: ordered(findings), unconfirmed: ordered(unconfirmed) };
}

function confirmInChange(claim: Claim, file: ChangedFile): PlacedClaim | undefined {
  const now = place(claim, { path: file.path, text: file.after.toString() });
  if (now?.correctedFrom === null) return now;
  const placed = place(claim, { path: file.path, text: file.before.toString() });
  const old = placed && { ...placed, removed: true };
  // A removed check often has a twin elsewhere in the file, which is not what was meant.
  return old?.correctedFrom === null && removes(file, old) ? old : (now ?? old);
}

function place(claim: Claim, file: { path: string; text: string }): PlacedClaim | undefined {
  const text = unindented(file.text);
  // As given first, since a file's own lines can look numbered.
  for (const given of [claim.quote, claim.quote.replace(LINE_NUMBER, "")]) {
    const quote = unindented(given).trim();
    const startLine = quote === "" ? undefined : nearestLine(text, quote, claim.startLine);
    if (startLine === undefined) continue;
    const endLine = startLine + quote.split("\n").length - 1;
    const correctedFrom = [0, startLine].includes(claim.startLine) ? null : claim.startLine;
    return { ...claim, file: file.path, startLine, endLine, quote: given, removed: false, correctedFrom };
  }
  return undefined;
}

/** Whether the change takes away any of these lines of the old file. */
function removes(file: ChangedFile, { startLine, endLine }: LocatedClaim): boolean {
  return [...changedLines(file).removed].some((line) => line >= startLine && line <= endLine);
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
  const keyOf = ({ severity, file, startLine, problem, foundBy }: T) =>
    JSON.stringify([severity, file, startLine, problem, foundBy?.[0]?.model]);
  return [...new Map(findings.map((finding) => [keyOf(finding), finding])).values()].sort(
    (a, b) => compareSeverity(a.severity, b.severity) || byFile(a, b) || a.startLine - b.startLine,
  );
}

function byFile(a: Claim, b: Claim): number {
  return Number(a.file > b.file) - Number(a.file < b.file);
}
