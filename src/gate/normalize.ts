import { isDeepStrictEqual } from "node:util";
import type { DialectName, Step, ToolCall } from "../core/actions.ts";
import { type GravlockError, toGravlockError } from "../core/errors.ts";
import { normalizeToolCall } from "../dialects/index.ts";

/** How the gate is to take one call. */
export interface CallOptions {
  dialect: DialectName;
  /** What `dialect` makes of the call, if the caller has had to find that out already. */
  normalized?: Normalized;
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
export type Normalized = { step: Step; error?: undefined } | { step?: undefined; error: GravlockError };

/** What a runtime on trial makes of a call, and whether that is what was served. */
export type TrialStep = Normalized & { name: string; dialect: DialectName; agrees: boolean };

/** Normalizes a call in the dialect that is to serve it and, during a rollout, in the one on trial. */
export function normalizeInTrial(
  call: ToolCall,
  { dialect, normalized, shadow, standby, onUnreadable }: CallOptions,
): { served: Normalized; dialect: DialectName; onTrial?: TrialStep; notice?: string } {
  const first = normalized ?? tryNormalize(call, dialect);
  if (isIncompatible(first.error)) {
    onUnreadable?.();
    const rescued = standby && tryNormalize(call, standby.dialect);
    if (rescued && !isIncompatible(rescued.error)) {
      const onTrial = { ...first, name: standby.for, dialect, agrees: agree(first, rescued) };
      const notice = `${standby.for} could not read some calls, so ${standby.name} read them.`;
      return { served: rescued, dialect: standby.dialect, onTrial, notice };
    }
  }
  if (!shadow) return { served: first, dialect };
  const second = tryNormalize(call, shadow.dialect);
  return { served: first, dialect, onTrial: { ...second, ...shadow, agrees: agree(first, second) } };
}

export function tryNormalize(call: ToolCall, dialect: DialectName): Normalized {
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

/** A step for the record. The raw call is recorded beside it. */
export function actionText(step: Step): string {
  return JSON.stringify({ ...step, raw: undefined });
}

function agree(one: Normalized, other: Normalized): boolean {
  return isDeepStrictEqual(one.step, other.step) && one.error?.code === other.error?.code;
}
