import { z } from "zod";
import { openSqlite } from "../system/sqlite.ts";
import { protobufText } from "./agy-protobuf.ts";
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
