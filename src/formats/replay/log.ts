import { win32 } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { ToolCall } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { count, excerpt, grouped } from "../../core/wording.ts";
import { type AgyTranscriptFormat, readAgyTranscriptStep } from "../agy-transcript.ts";
import { callsOf, type Interaction, readInteraction } from "../interaction.ts";
import { InteractionStream } from "../interaction-events.ts";
import { parseJson } from "../json.ts";
import { faultAt, type LocatedValue, type ReplayInput, valuesOf } from "./source.ts";

/** A recorded agent run, whichever way it was saved. */
export interface Log {
  format: "calls" | "interaction" | "stream" | "transcript" | "transcript_full";
  calls: LoggedCall[];
  /** The provider's last word on the run. */
  status: string | null;
  /** The managed agents that took part. */
  agents: string[];
  notices: string[];
}

export interface LoggedCall {
  call: ToolCall;
  /** The arguments whose values the log cut short. */
  truncated: string[];
  interaction?: string;
}

const callHead = { name: z.string(), id: z.union([z.string(), z.number()]).nullish() };
const present = z.custom((value) => value !== undefined);

/** A name alone makes a call only if little else is there, or any package.json would pass for one. */
const callSchema = z.union([
  z.object({ ...callHead, args: present, arguments: z.unknown().optional() }),
  z.object({ ...callHead, args: z.unknown().optional(), arguments: present }),
  z.strictObject({ ...callHead, args: z.undefined().optional(), arguments: z.undefined().optional() }),
]);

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

// agy's mark, on a line of its own.
const CUT_MARK = /\n<truncated \d+ bytes>(\n|$)/;

const TRANSCRIPTS = ["transcript", "transcript_full"] as const;

const streamStart = z.object({
  event_type: z.literal("interaction.created"),
  interaction: z.object({ id: z.unknown().optional() }).optional(),
});

/** Reads a whole log, telling its format by its structure. Any fault in it is thrown, with its line. */
export function readLog(source: ReplayInput): Log {
  const values: LocatedValue[] = [];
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

/** Reads `{name, args}` objects. */
function readCalls(values: readonly LocatedValue[], source: ReplayInput): Log {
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
function markedAsCut(args: unknown): string[] {
  if (typeof args !== "object" || args === null) return [];
  return Object.entries(args)
    .filter(([, value]) => isMarked(value))
    .map(([field]) => field);
}

function isMarked(value: unknown): boolean {
  if (typeof value === "string") return CUT_MARK.test(value);
  return typeof value === "object" && value !== null && Object.values(value).some(isMarked);
}

/** Reads either of agy's transcripts. They tell of steps only, so the run has no status. */
function readTranscript(values: readonly LocatedValue[], source: ReplayInput): Log {
  const format = formatOf(values, source);
  const calls = values
    .flatMap((located) => callsIn(located, format, source))
    .map(({ truncated, ...call }) => ({
      call,
      truncated: [...new Set([...truncated, ...markedAsCut(call.args)])],
    }));
  return { format, calls, status: null, agents: [], notices: [] };
}

/** The calls show the encoding, whatever the file is called. Its name only settles a disagreement among them. */
function formatOf(values: readonly LocatedValue[], source: ReplayInput): AgyTranscriptFormat {
  const shownAt = new Map<AgyTranscriptFormat, number>();
  for (const located of values) {
    for (const { args } of callsIn(located, "transcript_full", source)) {
      const shown = formatShownBy(Object.values(args));
      if (shown && !shownAt.has(shown)) shownAt.set(shown, located.line);
    }
  }
  const [encoded, typed] = TRANSCRIPTS.map((format) => shownAt.get(format));
  if (typed !== undefined && encoded === undefined) return "transcript_full";
  if (encoded !== undefined && typed === undefined) return "transcript";
  const named = TRANSCRIPTS.find((format) => win32.basename(source.name) === `${format}.jsonl`);
  if (named || encoded === undefined) return named ?? "transcript_full";
  throw faultAt(
    source,
    encoded,
    `has JSON-encoded arguments and line ${typed} has plain ones`,
    "Name the file as agy did, transcript.jsonl or transcript_full.jsonl, to say which it is.",
  );
}

/** One plain value shows a typed call. A file's content may be JSON, but its path and labels are not as well. */
function formatShownBy(values: readonly unknown[]): AgyTranscriptFormat | undefined {
  if (!values.every((value) => value === null || mayBeEncoded(value))) return "transcript_full";
  return values.some((value) => typeof value === "string" && value.startsWith('"'))
    ? "transcript"
    : undefined;
}

function mayBeEncoded(value: unknown): boolean {
  if (typeof value !== "string") return false;
  return parseJson(value) !== undefined || (/^["[{]/.test(value) && /<truncated \d+ bytes>/.test(value));
}

function callsIn({ value, line }: LocatedValue, format: AgyTranscriptFormat, source: ReplayInput) {
  const step = readAgyTranscriptStep(value, format);
  if (step) return step.calls;
  throw faultAt(source, line, "is a transcript step that cannot be read", "Check its type and tool_calls.");
}

/** Reads one Interaction, or several that follow one another. */
function readInteractions(values: readonly LocatedValue[], source: ReplayInput): Log {
  const chain = values.map((located) => withLine(located, source, readInteraction));
  return logOf("interaction", chain);
}

/** Reads the events of one Interaction, or of several that follow one another. */
function readStreams(values: readonly LocatedValue[], source: ReplayInput): Log {
  let stream = new InteractionStream();
  const streams = [stream];
  for (const located of values) {
    const opened = streamStart.safeParse(located.value).data;
    // A stream that is resumed may open again, with the same id.
    if (opened && located !== values[0] && (stream.ended || opened.interaction?.id !== stream.head.id)) {
      stream = new InteractionStream();
      streams.push(stream);
    }
    withLine(located, source, (event) => stream.add(event));
  }
  const chain = streams.map(({ interaction }) => interaction);
  const log = logOf("stream", chain);
  if (streams.some(({ began }) => !began))
    log.notices.push("The stream lacks its start, so calls may be missing.");
  if (streams.every(({ ended }) => ended)) return log;
  log.notices.push("The stream ends early, so calls may be missing.");
  return { ...log, status: log.status === "completed" ? null : log.status };
}

function logOf(format: Log["format"], chain: readonly Interaction[]): Log {
  const all = chain.flatMap(({ id, steps }) =>
    callsOf(steps).map(({ call }) => ({ call, truncated: [], interaction: id })),
  );
  const calls = withoutRepeats(all);
  const notices = chain.flatMap(({ problem }) =>
    problem ? [`The log tells of an error: ${excerpt(String(problem.message ?? problem.code), 300)}`] : [],
  );
  if (calls.length < all.length)
    notices.push(
      `Left out ${count(all.length - calls.length, "call")} that the log gives again under the same id.`,
    );
  const agents = [...new Set(chain.flatMap(({ agent }) => agent ?? []))];
  return { format, calls, status: chain.at(-1)?.status ?? null, agents, notices };
}

/** A chain may tell of a call again: as history, or whole after the output cap had cut it off. */
function withoutRepeats(all: readonly LoggedCall[]): LoggedCall[] {
  const kept = new Set<LoggedCall>();
  const byId = new Map<string, LoggedCall>();
  for (const logged of all) {
    const { id } = logged.call;
    const earlier = id ? byId.get(id) : undefined;
    if (isDeepStrictEqual(earlier?.call, logged.call)) continue;
    if (typeof earlier?.call.args === "string") kept.delete(earlier);
    kept.add(logged);
    if (id) byId.set(id, logged);
  }
  return [...kept];
}

function withLine<T>({ value, line }: LocatedValue, { name }: ReplayInput, read: (value: unknown) => T): T {
  try {
    return read(value);
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    throw new GravlockError("invalid_input", `${name} line ${line}: ${error.reason}`, error.remedy);
  }
}
