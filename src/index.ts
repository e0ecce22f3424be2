// The library. All that is exported here is a promise to users; docs/guides/library.md describes it.

export type { DialectName, FileAction, Step, ToolCall } from "./core/actions.ts";
export type { Delivery, Outcome } from "./core/change.ts";
export type { ErrorCode } from "./core/errors.ts";
export type { Handled } from "./gate/call-report.ts";
export type { CustomFunction } from "./gate/functions.ts";
export { LibraryError as GravlockError } from "./library/error.ts";
export { normalizeToolCall } from "./library/normalize.ts";
export {
  type LibraryGate as Gate,
  type LibraryGateOptions as GateOptions,
  openGate,
} from "./library/open-gate.ts";
export type { PolicyData } from "./policy/data.ts";
export type { Report } from "./runs/report.ts";
