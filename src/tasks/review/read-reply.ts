import { z } from "zod";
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

/** Reads the findings out of a reply, wherever in it they are. It passes over the text once. */
export function readReply(text: string): ReplyClaims {
  const items: string[] = [];
  const problems: string[] = [];
  const starts = new RegExp(LIST_START);
  let [answered, strays, done] = [EMPTY_LIST.test(text.trim()), 0, 0];
  const countStrays = (end: number) => text.slice(done, end).match(FINDING_KEY)?.length ?? 0;
  for (let start = starts.exec(text); start; start = starts.exec(text)) {
    strays += countStrays(start.index);
    const end = splitList(text, starts.lastIndex, items);
    if (end === undefined) problems.push("Its list of findings is never closed.");
    done = starts.lastIndex = end ?? text.length;
    answered ||= items.length > 0 || LIST_END.test(text.slice(done, done + 200));
  }
  strays += countStrays(text.length);
  if (!answered) problems.push("It holds no JSON list of findings.");
  if (strays > 0) problems.push("It has findings outside the JSON list.");
  if (items.length > MAX_FINDINGS) problems.push(`It has over ${MAX_FINDINGS} findings.`);

  const claims: Claim[] = [];
  for (const [at, item] of items.slice(0, MAX_FINDINGS).entries()) {
    const claim = readClaim(item);
    if (typeof claim === "string") problems.push(`Finding ${at + 1} ${claim}.`);
    else claims.push(claim);
  }
  return { claims, attempted: items.length || Math.min(strays, 1), problem: problems[0] };
}

/** Adds each item's text to `items`, so that one bad item spoils no other. Gives the list's end, if it has one. */
function splitList(text: string, start: number, items: string[]): number | undefined {
  let [depth, itemStart] = [0, start];
  const take = (end: number) => {
    const item = text.slice(itemStart, end).trim();
    if (item !== "") items.push(item);
    itemStart = end + 1;
  };
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = closingQuote(text, at);
    else if (char === "{" || char === "[") depth++;
    else if (depth > 0 && (char === "}" || char === "]")) depth--;
    else if (depth === 0 && (char === "," || char === "]")) {
      take(at);
      if (char === "]") return at + 1;
    }
  }
  take(text.length);
  return undefined;
}

function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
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
function readClaim(item: string): Claim | string {
  const fields = fieldsOf(item);
  if (!fields) return "is not a JSON object";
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

function fieldsOf(item: string): Map<string, unknown> | undefined {
  try {
    const entries = Object.entries(objectSchema.parse(JSON.parse(item)));
    return new Map(entries.map(([key, value]) => [key.toLowerCase().replace(/[ _-]/g, ""), value]));
  } catch {
    return undefined;
  }
}
