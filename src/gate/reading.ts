import type { DialectName, Step, ToolCall } from "../core/actions.ts";
import { type GravlockError, toGravlockError } from "../core/errors.ts";
import { normalizeToolCall } from "../dialects/index.ts";

/** How to take one call. */
export interface Reading {
  dialect: DialectName;
  /** What `dialect` makes of the call, if the caller has had to find that out already. */
  read?: Read;
  /** The provider's id for the exchange that the call is part of. */
  interaction?: string;
  /** Looks at the step before policy does, and throws to refuse it. */
  admit?(step: Step): void;
  /** A runtime on trial whose dialect also reads the call. Nothing that it makes of it is performed. */
  shadow?: { name: string; dialect: DialectName };
  /** A runtime whose dialect takes over a call that `dialect`, which is that of the runtime `for`, does not know. */
  standby?: { name: string; dialect: DialectName; for: string };
  /** Told of each call that `dialect` does not know, whether or not the standby does. */
  onUnreadable?(): void;
}

/** What one dialect makes of a call. */
export type Read = { step: Step; error?: undefined } | { step?: undefined; error: GravlockError };

export function readAs(call: ToolCall, dialect: DialectName): Read {
  try {
    return { step: normalizeToolCall(call, { dialect }) };
  } catch (error) {
    return { error: toGravlockError(error) };
  }
}

/** A model's ordinary slip, such as a missing argument, is not this: it can be told, and try again. */
export function isIncompatible(error: GravlockError | undefined): boolean {
  return (
    error !== undefined &&
    (error.code === "unknown_tool" || error.faults.some(({ problem }) => problem === "unknown"))
  );
}

export function faultsOf(error: GravlockError | undefined): string[] | undefined {
  return error?.faults.length ? error.faults.map(({ field, problem }) => `${field}: ${problem}`) : undefined;
}

/** A step for the record. The raw call is recorded beside it. */
export function actionText(step: Step): string {
  return JSON.stringify({ ...step, raw: undefined });
}
