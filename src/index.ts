// The library. All that is exported here is a promise to users; docs/guides/library.md describes it.

export type { DialectName, FileAction, Step, ToolCall } from "./core/actions.ts";
export type { Delivery, Outcome } from "./core/change.ts";
export type { ErrorCode } from "./core/errors.ts";
export { normalizeToolCall } from "./dialects/index.ts";
export type { CustomFunction } from "./gate/custom-function.ts";
export type { Handled, Report } from "./gate/report.ts";
export { GravlockError } from "./library/error.ts";
export { type Gate, type GateOptions, openGate } from "./library/open-gate.ts";
export type { PolicyData } from "./policy/data.ts";
