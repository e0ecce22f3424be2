import { posix } from "node:path";
import { isRecord } from "../../dialects/fields.ts";
import type { AgentPaths } from "../../gate/agent-paths.ts";

/** One field in which a call's step is not what it was compared with. A side that lacks it has null. */
export interface StepDifference {
  /** Counted from 1. */
  call: number;
  /** `expect`, or the other dialect's name. */
  against: string;
  /** Such as `action.startLine`. It is `step` if one side has no step, and `call` if one has no such call. */
  field: string;
  actual: unknown;
  expected: unknown;
}

type Mismatch = Pick<StepDifference, "field" | "actual" | "expected">;

const PATH_FIELDS = ["action.path", "cwd"];

/** Compares two lists of steps by position. Two spellings of one path in the workspace are the same. */
export function compareSteps(
  actual: readonly unknown[],
  expected: readonly unknown[],
  against: string,
  paths: AgentPaths,
): StepDifference[] {
  return Array.from({ length: Math.max(actual.length, expected.length) }).flatMap((_, at) => {
    const [ours, theirs] = [actual[at], expected[at]];
    const found =
      ours === undefined || theirs === undefined
        ? [{ field: "call", actual: ours ?? null, expected: theirs ?? null }]
        : mismatches(ours, theirs, "", paths);
    return found.map((mismatch) => ({ call: at + 1, against, ...mismatch }));
  });
}

function mismatches(actual: unknown, expected: unknown, field: string, paths: AgentPaths): Mismatch[] {
  const within = (key: string) => (field === "" ? key : `${field}.${key}`);
  if (Array.isArray(actual) && Array.isArray(expected)) {
    return Array.from({ length: Math.max(actual.length, expected.length) }).flatMap((_, at) =>
      mismatches(actual[at], expected[at], `${field}[${at}]`, paths),
    );
  }
  if (isRecord(actual) && isRecord(expected)) {
    // Things of different kinds differ in nearly every field, which would only bury the one that matters.
    const keys = actual.kind === expected.kind ? Object.keys({ ...actual, ...expected }) : ["kind"];
    return keys.flatMap((key) => mismatches(actual[key], expected[key], within(key), paths));
  }
  if (comparable(actual, field, paths) === comparable(expected, field, paths)) return [];
  return [{ field: field || "step", actual: actual ?? null, expected: expected ?? null }];
}

function comparable(value: unknown, field: string, paths: AgentPaths): unknown {
  const given = field === "cwd" ? (value ?? ".") : value;
  if (typeof given === "string" && PATH_FIELDS.includes(field)) return posix.join(paths.relative(given), ".");
  // A step leaves out a flag that is off.
  return given ?? false;
}
