import { jsonrepair } from "jsonrepair";
import { z } from "zod";
import { parseJson } from "../../formats/json.ts";
import { SEVERITIES, type Severity } from "./severity.ts";

export interface ReplyClaims {
  claims: Claim[];
  /** How many findings the reply set out to give, usable or not. */
  attempted: number;
  /** Why `claims` cannot be taken for the whole review, if they cannot. */
  problem: string | undefined;
}

const MAX_FINDINGS = 500;
/** The list that was asked for, or any other list of objects. */
const LIST_START = /"findings"\s*:\s*\[|\[(?=\s*\{\s*"(?!findings")\w)/gi;
const FINDING_KEY = /\bseverity["'*]{0,2}\s*:|"(?:quote|snippet)"\s*:/gi;
/** Brackets are common in prose, so a bare empty list counts only as the whole reply. */
const EMPTY_LIST = /^(```\w*\s*)?\[\s*\](\s*```)?$/;
/** What follows a list in a real answer, but not in a sentence about one. */
const LIST_END = /^\s*(,\s*"|\}[ \t`]*(\r?\n|$))/;
/** A bare quote ends a string, so these two braces cannot be inside one. */
const BETWEEN_FINDINGS = /(?<=\})[\s,]*(?=\{\s*(?:"\w|"?$))/;
/** jsonrepair can take quadratic time: 7 s on 100,000 characters. */
const MAX_REPAIRED_CHARS = 4000;

/** Reads the findings out of a reply. A backend that takes no schema may put prose or other JSON around them. */
export function readReply(text: string): ReplyClaims {
  const lists: unknown[][] = [];
  const problems: string[] = [];
  const starts = new RegExp(LIST_START);
  let [answered, strays, done] = [EMPTY_LIST.test(text.trim()), 0, 0];
  const countStrays = (end: number) => text.slice(done, end).match(FINDING_KEY)?.length ?? 0;
  for (let start = starts.exec(text); start; start = starts.exec(text)) {
    strays += countStrays(start.index);
    // The end is found before any repair, which would close a list that was cut off.
    const end = closingBracket(text, starts.lastIndex);
    if (end === undefined) problems.push("Its list of findings is never closed.");
    const list = itemsIn(text.slice(starts.lastIndex, end));
    lists.push(list);
    done = starts.lastIndex = (end ?? text.length) + 1;
    answered ||= list.length > 0 || LIST_END.test(text.slice(done, done + 200));
  }
  const items = lists.flat();
  strays += countStrays(text.length);
  if (!answered) problems.push("It holds no JSON list of findings.");
  if (strays > 0) problems.push("It has findings outside the JSON list.");
  if (items.length > MAX_FINDINGS) problems.push(`It has over ${MAX_FINDINGS} findings.`);

  const claims: Claim[] = [];
  for (const [at, item] of items.slice(0, MAX_FINDINGS).entries()) {
    const claim = claimIn(typeof item === "string" ? parseOrRepair(item) : item);
    if (typeof claim === "string") problems.push(`Finding ${at + 1} ${claim}.`);
    else claims.push(claim);
  }
  return { claims, attempted: items.length || Math.min(strays, 1), problem: problems[0] };
}

function closingBracket(text: string, start: number): number | undefined {
  let [depth, isInString] = [1, false];
  for (const { 0: mark, index } of text.slice(start).matchAll(/\\.|["[\]]/gs)) {
    if (mark === '"') isInString = !isInString;
    else if (!isInString && mark === "[") depth++;
    else if (!isInString && mark === "]" && --depth === 0) return start + index;
  }
  return undefined;
}

/** The values in a list or, if it is not JSON, the text of each, so that one bad finding spoils no other. */
function itemsIn(list: string): unknown[] {
  const values = parseJson(`[${list}]`);
  return Array.isArray(values) ? values : list.split(BETWEEN_FINDINGS);
}

/**
 * A repair may mend commas, spaces and line breaks, and nothing else. Left to itself, jsonrepair would finish a
 * sentence that was cut off, drop the `...` that stands for more findings, and turn a quote's `\d` into `d`.
 */
function parseOrRepair(json: string): unknown {
  const value = parseJson(json);
  if (value !== undefined || json.length > MAX_REPAIRED_CHARS) return value;
  const gist = (text: string) => text.replace(/\\[nrt]|[\s,]/g, "");
  try {
    const repaired = jsonrepair(json);
    return gist(repaired) === gist(json) ? parseJson(repaired) : undefined;
  } catch {
    return undefined;
  }
}

/** What models call each field, in lower case and without separators. */
const NAMES = {
  severity: ["severity", "level", "priority"],
  file: ["file", "path", "filepath", "filename"],
  lines: [
    "startline",
    "linestart",
    "line",
    "linenumber",
    "lines",
    "linerange",
    "start",
    "endline",
    "lineend",
    "end",
  ],
  quote: ["quote", "snippet", "codesnippet", "code", "evidence"],
  problem: [
    "problem",
    "title",
    "summary",
    "message",
    "issue",
    "description",
    "explanation",
    "details",
    "comment",
  ],
  suggestion: ["suggestion", "fix", "suggestedfix", "recommendation"],
};
const SEVERITY_NAMES: Record<string, Severity> = {
  blocker: "critical",
  error: "high",
  major: "high",
  moderate: "medium",
  warning: "medium",
  minor: "low",
  info: "low",
  nit: "low",
};

const claimSchema = z.object({
  severity: z
    .string()
    .trim()
    .toLowerCase()
    .transform((name) => SEVERITY_NAMES[name] ?? name)
    .pipe(z.enum(SEVERITIES)),
  file: z.string().min(1),
  /** 0 if the model gave none, since the quote is enough to find the place. */
  startLine: z.number().default(0),
  endLine: z.number().optional(),
  quote: z.string(),
  problem: z.string().min(1),
  suggestion: z.string(),
});
const objectSchema = z.record(z.string(), z.unknown());

/** A finding as the model gave it, not yet checked. */
export type Claim = z.infer<typeof claimSchema>;

/** The claim in one item of a reply's list, or what is wrong with it. */
function claimIn(item: unknown): Claim | string {
  const object = objectSchema.safeParse(item).data;
  if (!object) return "is not a JSON object";
  const fields = new Map(
    Object.entries(object).map(([key, value]) => [key.toLowerCase().replace(/[ _-]/g, ""), value]),
  );
  const given = (field: keyof typeof NAMES) => NAMES[field].map((name) => fields.get(name) ?? null);
  const texts = (field: keyof typeof NAMES) => given(field).filter((value) => typeof value === "string");
  const prose = (field: keyof typeof NAMES) =>
    texts(field)
      .map((text) => text.trim())
      .filter(Boolean)
      .join("\n");
  // A number, "3-5", [3, 4, 5] and {"start": 3, "end": 5} all come to their first and last numbers.
  const lines = (JSON.stringify(given("lines")).match(/\d{1,9}/g) ?? []).map(Number);
  const [problem, suggestion] = [prose("problem"), prose("suggestion")];
  const { data, error } = claimSchema.safeParse({
    severity: texts("severity")[0],
    file: texts("file")[0],
    startLine: lines[0],
    endLine: lines.at(-1),
    quote: texts("quote")[0],
    problem: problem || suggestion,
    suggestion,
  });
  return data ?? `has no valid ${error.issues.map(({ path }) => String(path[0])).join(", ")}`;
}
