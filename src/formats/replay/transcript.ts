import { win32 } from "node:path";
import { type AgyTranscriptFormat, readAgyTranscriptStep } from "../agy-transcript.ts";
import { parseJson } from "../json.ts";
import { markedAsCut } from "./calls.ts";
import type { Log } from "./log.ts";
import { faultAt, type Source } from "./source.ts";
import type { Located } from "./values.ts";

const FORMATS = ["transcript", "transcript_full"] as const;

/** Reads either of agy's transcripts. They tell of steps only, so the run has no status. */
export function readTranscript(values: readonly Located[], source: Source): Log {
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
function formatOf(values: readonly Located[], source: Source): AgyTranscriptFormat {
  const shownAt = new Map<AgyTranscriptFormat, number>();
  for (const located of values) {
    for (const { args } of callsIn(located, "transcript_full", source)) {
      const shown = formatShownBy(Object.values(args));
      if (shown && !shownAt.has(shown)) shownAt.set(shown, located.line);
    }
  }
  const [encoded, typed] = FORMATS.map((format) => shownAt.get(format));
  if (typed !== undefined && encoded === undefined) return "transcript_full";
  if (encoded !== undefined && typed === undefined) return "transcript";
  const named = FORMATS.find((format) => win32.basename(source.name) === `${format}.jsonl`);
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

function callsIn({ value, line }: Located, format: AgyTranscriptFormat, source: Source) {
  const step = readAgyTranscriptStep(value, format);
  if (step) return step.calls;
  throw faultAt(source, line, "is a transcript step that cannot be read", "Check its type and tool_calls.");
}
