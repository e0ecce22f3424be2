import { z } from "zod";
import { SEVERITIES, type Severity } from "./severity.ts";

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
export function readClaim(item: string): Claim | string {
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
