import { isDeepStrictEqual } from "node:util";
import { withoutPrefix } from "../../backends/gemini-api/calls.ts";
import type { DialectName, Step, ToolCall } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { invalidArguments } from "../../dialects/faults.ts";
import { isRecord } from "../../dialects/fields.ts";
import { hasTool, normalizeToolCall } from "../../dialects/index.ts";
import type { Log, LoggedCall } from "../../formats/replay/log.ts";

type WithoutRaw<T> = T extends unknown ? Omit<T, "raw"> : never;
export type BareStep = WithoutRaw<Step>;

/** A logged call as one dialect reads it. */
export interface ReadCall {
  call: ToolCall;
  /** Null if the call means nothing in that dialect, or rests on a value that was cut. */
  step: BareStep | null;
  /** Why the call must not run, although the dialect takes it. */
  refusal?: GravlockError;
}

export function readCall(logged: LoggedCall, format: Log["format"], dialect: DialectName): ReadCall {
  const declared = withoutPrefix(logged.call.name);
  const isOurs = (format === "interaction" || format === "stream") && hasTool(dialect, declared);
  const call = isOurs ? { ...logged.call, name: declared } : logged.call;
  const step = stepOf(call, dialect);
  if (step === null) return { call, step };
  // An argument that only describes the call leaves the step the same when it is taken away.
  const faults = logged.truncated
    .filter((field) => !isDeepStrictEqual(step, stepOf(without(field, call), dialect)))
    .map((field) => ({ field, problem: "truncated" as const, detail: "was cut short in the log" }));
  return faults.length === 0
    ? { call, step }
    : { call, step: null, refusal: invalidArguments(call.name, faults) };
}

/** The gate reads the call again, and it is the gate that reports why one cannot be read. */
function stepOf(call: ToolCall, dialect: DialectName): BareStep | null {
  try {
    const { raw: _, ...step } = normalizeToolCall(call, { dialect });
    return step;
  } catch (error) {
    if (error instanceof GravlockError) return null;
    throw error;
  }
}

function without(field: string, call: ToolCall): ToolCall {
  const { [field]: _, ...args } = isRecord(call.args) ? call.args : {};
  return { ...call, args };
}
