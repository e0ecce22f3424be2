import { z } from "zod";
import type { Log } from "./log.ts";
import { faultAt, type Source } from "./source.ts";
import type { Located } from "./values.ts";

const head = { name: z.string(), id: z.union([z.string(), z.number()]).nullish() };
const present = z.custom((value) => value !== undefined);

/** A name alone makes a call only if little else is there, or any package.json would pass for one. */
export const callSchema = z.union([
  z.object({ ...head, args: present, arguments: z.unknown().optional() }),
  z.object({ ...head, args: z.unknown().optional(), arguments: present }),
  z.strictObject({ ...head, args: z.undefined().optional(), arguments: z.undefined().optional() }),
]);

// agy's mark, on a line of its own.
const CUT_MARK = /\n<truncated \d+ bytes>(\n|$)/;

/** Reads `{name, args}` objects. */
export function readCalls(values: readonly Located[], source: Source): Log {
  const calls = values.map(({ value, line }) => {
    const { name, id, ...given } = callSchema.parse(value);
    if (given.args !== undefined && given.arguments !== undefined)
      throw faultAt(source, line, 'has both "args" and "arguments"', "Keep one.");
    const args = given.args ?? given.arguments ?? {};
    return { call: { id: id?.toString(), name, args }, truncated: markedAsCut(args) };
  });
  return { format: "calls", calls, status: null, agents: [], notices: [] };
}

/** The arguments that bear the mark of a cut, which stays on a call that is copied out of a transcript. */
export function markedAsCut(args: unknown): string[] {
  if (typeof args !== "object" || args === null) return [];
  return Object.entries(args)
    .filter(([, value]) => isMarked(value))
    .map(([field]) => field);
}

function isMarked(value: unknown): boolean {
  if (typeof value === "string") return CUT_MARK.test(value);
  return typeof value === "object" && value !== null && Object.values(value).some(isMarked);
}
