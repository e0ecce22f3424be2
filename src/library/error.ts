import { type ErrorCode, type Fault, GravlockError } from "../core/errors.ts";

/** Everything that the library throws. */
export interface LibraryError extends Error {
  readonly code: ErrorCode;
  /** What happened. */
  readonly reason: string;
  /** What to do next. */
  readonly remedy: string;
  /** From `normalizeToolCall`: the call as it arrived. */
  readonly raw: unknown;
  /** From `normalizeToolCall`: one for each faulty argument. */
  readonly faults: readonly Fault[];
}

/** For `instanceof`. Its constructor and its other members are gravlock's own. */
export const LibraryError: abstract new (...args: never) => LibraryError = GravlockError;
