import { z } from "zod";
import type { ToolCall } from "../../../core/actions.ts";
import { MIB } from "../../../core/limits.ts";
import { type ApiProblem, parseWire, readProblem } from "../../../formats/interaction.ts";
import { jsonOrText } from "../../../formats/json.ts";
import type { ToolResult } from "../../backend.ts";

// Google publishes no specification of this protocol, and has changed it before. The spelling of its
// frames is here, and that of its requests in lease-queue.ts.

export const MAX_FRAME_BYTES = 32 * MIB;
export const HEARTBEAT = "{}";
export const DISCONNECT = JSON.stringify({ event_type: "interaction.disconnect" });

export const FINAL_STATUSES = [400, 401, 403, 404];
export const CLOSE = { ended: 1000, leaving: 1001, refused: 1008 };
/** An error event may name its status in gRPC's way. */
const STATUS_NAMES: Record<string, number> = {
  3: 400,
  5: 404,
  7: 403,
  16: 401,
  INVALID_ARGUMENT: 400,
  NOT_FOUND: 404,
  PERMISSION_DENIED: 403,
  UNAUTHENTICATED: 401,
};
const GRPC_CANCELLED = 1;

export type WorkerCall = ToolCall & { id: string };

/** `nextInput` is one more than the number of results that the server has counted. */
export type ServerEvent = { seq?: number } & (
  | { type: "connected" | "yield"; nextInput: number | undefined }
  | { type: "call"; call: WorkerCall }
  | { type: "ended"; status: "completed" | "failed" | "cancelled"; message?: string }
  | { type: "error"; problem: ApiProblem; status: number | undefined }
  | { type: "reconnect" | "hook" | "other" }
);

const id = z.string().min(1);
const int64 = z.union([
  z.int().min(0),
  z
    .string()
    .regex(/^\d{1,15}$/)
    .transform(Number),
]);
const optional = <T>(schema: z.ZodType<T>) => schema.nullish().transform((value) => value ?? undefined);

const frameSchema = z.looseObject({ events: optional(z.array(z.unknown())) });
const eventSchema = z.looseObject({ event_type: optional(z.string()), seq_num: optional(int64) });
const countSchema = z.object({ next_input_seq_num: optional(int64) });
const callSchema = z
  .looseObject({ call_id: optional(id), id: optional(id) })
  .transform((call): unknown => ({ ...call, id: call.call_id ?? call.id }))
  .pipe(z.object({ id, name: id, arguments: z.unknown().optional() }));
const stepSchema = z.object({ step: z.looseObject({ type: z.literal("function_call") }) });
const completedSchema = z.object({
  status: optional(z.object({ code: optional(int64), message: optional(z.string()) }).or(z.string())),
});
const endSchema = z.enum(["completed", "failed", "cancelled"]);

export function connectFrame(interaction: string, nextOutput: number): string {
  return JSON.stringify({
    event_type: "interaction.connect",
    id: interaction,
    next_output_seq_num: nextOutput,
  });
}

export function resultFrame({ id, name }: WorkerCall, { isError, result }: ToolResult): string {
  return JSON.stringify({ event_type: "function_result", call_id: id, name, is_error: isError, result });
}

/** A frame holds one event or a batch. Throws `bad_reply` for one of a known type that makes no sense. */
export function readFrame(text: string): ServerEvent[] {
  const frame = parseWire(frameSchema, jsonOrText(text), "frame");
  return (frame.events ?? [frame]).map((json) => {
    const event = parseWire(eventSchema, json, "event");
    return { ...meaningOf(event), seq: event.seq_num };
  });
}

function meaningOf(event: z.infer<typeof eventSchema>): ServerEvent {
  const nextInput = () => parseWire(countSchema, event, "event").next_input_seq_num;
  switch (event.event_type) {
    case "interaction.connected":
    case "interaction.created":
    case "interaction.reconnected":
      return { type: "connected", nextInput: nextInput() };
    case "yield":
      return { type: "yield", nextInput: nextInput() };
    case "function_call":
    case "function_invocation":
      return callIn(event);
    case "step":
    case "step.start": {
      const step = stepSchema.safeParse(event).data?.step;
      return step ? callIn(step) : { type: "other" };
    }
    case "interaction.completed":
      return completionIn(event);
    case "interaction.status_update":
      return endNamed(event.status) ?? { type: "other" };
    case "error": {
      const problem = readProblem(JSON.stringify(event));
      const statuses = [problem.code, problem.status].map((name) => STATUS_NAMES[name ?? ""] ?? Number(name));
      return { type: "error", problem, status: statuses.find((one) => FINAL_STATUSES.includes(one)) };
    }
    case "reconnection_required":
      return { type: "reconnect" };
    case "call_hook_request":
      return { type: "hook" };
    default:
      return { type: "other" };
  }
}

function callIn(json: unknown): ServerEvent {
  const call = parseWire(callSchema, json, "function call");
  return { type: "call", call: { id: call.id, name: call.name, args: call.arguments ?? {} } };
}

function completionIn(json: unknown): ServerEvent {
  const { status = { code: 0, message: undefined } } = parseWire(completedSchema, json, "event");
  if (typeof status === "string")
    return endNamed(status) ?? { type: "ended", status: "failed", message: status };
  if (!status.code) return { type: "ended", status: "completed" };
  return {
    type: "ended",
    status: status.code === GRPC_CANCELLED ? "cancelled" : "failed",
    message: status.message,
  };
}

function endNamed(name: unknown): ServerEvent | undefined {
  const status = endSchema.safeParse(typeof name === "string" && name.toLowerCase()).data;
  return status && { type: "ended", status };
}
