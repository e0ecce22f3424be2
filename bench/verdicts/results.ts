import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { z } from "zod";
import type { Ran } from "./checkout.ts";
import { KIND_NAMES } from "./kinds.ts";

/** All that gravlock printed is kept, for whoever looks into a case. */
const Verdict = z.looseObject({ delivery: z.string(), reason: z.string(), proof: z.string().nullish() });

export const CASE_NAMES = [...KIND_NAMES, "wait", "stage"] as const;
export type CaseName = (typeof CASE_NAMES)[number];

const Result = z.object({
  project: z.string(),
  commit: z.string(),
  kind: z.enum(CASE_NAMES),
  /** The command in a plain shell. Unset if the case could not be constructed. */
  plain: z.object({ passed: z.boolean(), ms: z.number(), output: z.string() }).optional(),
  verdict: Verdict.optional(),
  /** How long gravlock kept its user waiting. */
  ms: z.number().optional(),
  diff: z.string().optional(),
});
export type Result = z.infer<typeof Result>;
export type Outcome = Omit<Result, "project" | "commit" | "kind">;

export function keyOf({ project, commit, kind }: Result): string {
  return `${project} ${commit.slice(0, 8)} ${kind}`;
}

export function record(file: string, result: Result): void {
  appendFileSync(file, `${JSON.stringify(result)}\n`);
}

/** The latest result of each case, by its key. */
export function readResults(file: string): Map<string, Result> {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const results = lines.map((line) => Result.parse(JSON.parse(line)));
  return new Map(results.map((result) => [keyOf(result), result]));
}

export function plainOf({ status, ms, stdout, stderr }: Ran): Result["plain"] {
  return { passed: status === 0, ms, output: status === 0 ? "" : (stdout + stderr).slice(-2000) };
}

export function verdictOf({ status, stdout, stderr }: Ran): Result["verdict"] {
  try {
    return Verdict.parse(JSON.parse(stdout));
  } catch {
    return {
      delivery: "error",
      reason: `No verdict, and status ${status}: ${(stdout + stderr).slice(-500)}`,
    };
  }
}
