import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { count, grouped } from "../../core/wording.ts";
import { callSchema, readCalls } from "./calls.ts";
import { readInteractions, readStreams } from "./interactions.ts";
import type { Log } from "./log.ts";
import { faultAt, type Source } from "./source.ts";
import { readTranscript } from "./transcript.ts";
import { type Located, valuesOf } from "./values.ts";

const MAX_CALLS = 100_000;

const KINDS = [
  { noun: "a tool call", shape: callSchema, read: readCalls },
  { noun: "a transcript step", shape: z.object({ step_index: z.number() }), read: readTranscript },
  { noun: "a stream event", shape: z.object({ event_type: z.string() }), read: readStreams },
  {
    noun: "an Interaction",
    shape: z.union([
      z.object({ steps: z.array(z.unknown()) }),
      // With no steps there is nothing to replay, unless the calls are in `outputs`, which we cannot read.
      z.object({ id: z.string(), status: z.string(), outputs: z.undefined().optional() }),
    ]),
    read: readInteractions,
  },
];

const FORMATS = "Give {name, args} lines, Interaction JSON, its event stream or an agy transcript.";

/** Reads a whole log, telling its format by its structure. Any fault in it is thrown, with its line. */
export function readLog(source: Source): Log {
  const values: Located[] = [];
  let kind: (typeof KINDS)[number] | undefined;
  for (const located of valuesOf(source)) {
    const found = KINDS.find(({ shape }) => shape.safeParse(located.value).success);
    if (!found) throw faultAt(source, located.line, `is not ${kind?.noun ?? "part of a log"}`, FORMATS);
    kind ??= found;
    if (found !== kind) {
      const problem = `is ${found.noun}, but line ${values[0]?.line} is ${kind.noun}`;
      throw faultAt(source, located.line, problem, "Keep to one format in a file.");
    }
    values.push(located);
  }
  if (!kind) throw new GravlockError("invalid_input", `${source.name} holds nothing to replay.`, FORMATS);
  const log = kind.read(values, source);
  if (log.calls.length <= MAX_CALLS) return log;
  const reason = `${source.name} holds ${count(log.calls.length, "call")}, and the limit is ${grouped(MAX_CALLS)}.`;
  throw new GravlockError("too_large", reason, "Split it.");
}
