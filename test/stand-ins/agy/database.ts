import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { Step } from "./options.ts";

/** A step's number in the database, and the protobuf fields that lead to its text. */
const TYPES: Record<string, [number, number, number]> = {
  USER_INPUT: [14, 19, 2],
  PLANNER_RESPONSE: [15, 20, 1],
  ERROR_MESSAGE: [17, 24, 3],
};

/** Runs in the test's process, since a native module cannot go into the executable's bundle. */
export async function writeDatabase(path: string, steps: Step[]): Promise<object> {
  const { default: Database } = await import("libsql");
  mkdirSync(dirname(path), { recursive: true });
  const database = new Database(path);
  database.exec(`PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS steps (
    idx integer PRIMARY KEY, step_type integer, status integer, metadata blob, step_payload blob)`);
  for (const step of steps) {
    const [type, outer, inner] = TYPES[step.type] ?? [132, 140, 1];
    const text = field(inner, Buffer.from(step.error ?? step.content ?? ""));
    const payload = Buffer.concat([Buffer.of(0x08), varint(type), field(outer, text)]);
    const status = { DONE: 3, RUNNING: 2 }[step.status] ?? 7;
    database.exec(`INSERT OR REPLACE INTO steps (idx, step_type, status, step_payload)
      VALUES (${step.step_index}, ${type}, ${status}, x'${payload.toString("hex")}')`);
  }
  database.close();
  return {};
}

export function field(number: number, bytes: Buffer): Buffer {
  return Buffer.concat([varint(number * 8 + 2), varint(bytes.length), bytes]);
}

function varint(value: number): Buffer {
  if (value < 128) return Buffer.of(value);
  return Buffer.concat([Buffer.of((value % 128) + 128), varint(Math.floor(value / 128))]);
}
