import { z } from "zod";
import { openSqlite } from "../system/sqlite.ts";
import type { AgyRecordedStep } from "./agy-transcript.ts";

/** By `step_type`: what a step is, and the fields of its payload that lead to its text. */
const TYPES: Readonly<Record<number, { kind: AgyRecordedStep["kind"]; text?: number[] }>> = {
  14: { kind: "user" },
  15: { kind: "reply", text: [20, 1] },
  17: { kind: "error", text: [24, 3] },
  23: { kind: "other" },
  101: { kind: "other" },
};
const DONE = 3;

const row = z.object({
  idx: z.number(),
  step_type: z.number(),
  status: z.number(),
  payload: z.instanceof(Uint8Array).nullable(),
});

const VARINT = 0;
const LENGTH_DELIMITED = 2;
/** The size of each fixed-width wire type. */
const WIDTHS: Readonly<Record<number, number>> = { 1: 8, 5: 4 };
const MAX_VARINT_BYTES = 10;

/**
 * The steps in a conversation's database. Where it keeps times and tool calls is not known, so it gives none.
 * A payload over `maxBytes` is left unread.
 */
export async function readAgyDatabase(path: string, maxBytes: number): Promise<AgyRecordedStep[]> {
  const database = await openSqlite(path, { readOnly: true });
  try {
    const payload = "case when step_type in (15, 17) and length(step_payload) <= ? then step_payload end";
    const query = `select idx, step_type, status, ${payload} as payload from steps order by idx`;
    return z
      .array(row)
      .parse(database.all(query, [maxBytes]))
      .map(stepOf);
  } finally {
    database.close();
  }
}

function stepOf({ idx, step_type, status, payload }: z.infer<typeof row>): AgyRecordedStep {
  const type = TYPES[step_type] ?? { kind: "tool-result" };
  const text = (payload && type.text && protobufText(payload, type.text)) ?? "";
  return {
    index: idx,
    kind: type.kind,
    done: status === DONE,
    createdAt: undefined,
    text,
    cut: false,
    calls: [],
  };
}

/**
 * The text at a path of field numbers in a protobuf message, or `undefined` if it is absent or the message is
 * damaged. agy publishes no schema, so there is nothing to give a protobuf library.
 */
export function protobufText(message: Uint8Array, path: readonly number[]): string | undefined {
  const bytes = path.reduce<Uint8Array | undefined>(
    (outer, number) => outer && fieldOf(outer, number),
    message,
  );
  return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

function fieldOf(message: Uint8Array, number: number): Uint8Array | undefined {
  let at = 0;
  const varint = () => {
    for (let value = 0, place = 0; place < MAX_VARINT_BYTES && at < message.length; place++) {
      const byte = message[at++] ?? 0;
      value += (byte & 0x7f) * 128 ** place;
      if (byte < 0x80) return value;
    }
    return Number.NaN;
  };
  const sizeOf = (wireType: number) => {
    if (wireType === VARINT) return Number.isNaN(varint()) ? Number.NaN : 0;
    return wireType === LENGTH_DELIMITED ? varint() : (WIDTHS[wireType] ?? Number.NaN);
  };
  let found: Uint8Array | undefined;
  while (at < message.length) {
    const tag = varint();
    const size = sizeOf(tag % 8);
    if (Number.isNaN(size) || at + size > message.length) return undefined;
    if (tag === number * 8 + LENGTH_DELIMITED) found = message.subarray(at, at + size);
    at += size;
  }
  return found;
}
