import { isDeepStrictEqual } from "node:util";
import type { DialectName, ToolCall } from "../core/actions.ts";
import { toGravlockError } from "../core/errors.ts";
import type { Desk } from "./desk.ts";
import type { Findings } from "./prepare/hearing.ts";
import { prepare } from "./prepare/index.ts";
import { actionText, faultsOf, type Read, readAs } from "./reading.ts";

/** Records what a runtime on trial makes of a call, and what the gate would say to that. Performs nothing. */
export async function recordSecondReading(
  { call, index, served }: { call: ToolCall; index: number; served: Read },
  { name, dialect }: { name: string; dialect: DialectName },
  desk: Desk,
): Promise<void> {
  const { step, error: unread } = readAs(call, dialect);
  const agrees = isDeepStrictEqual(step, served.step) && unread?.code === served.error?.code;
  const findings: Findings = {};
  const error = step ? await prepare(step, findings, desk).then(() => undefined, toGravlockError) : unread;
  const { path, decision, rangeMismatch } = findings;
  const facts = { index, name: call.name, callId: call.id, dialect, path, decision, faults: faultsOf(error) };
  await desk.recorder.after(
    { type: "shadow", runtime: name, agrees, code: error?.code, rangeMismatch, ...facts },
    step && !agrees ? { action: actionText(step) } : {},
  );
}
