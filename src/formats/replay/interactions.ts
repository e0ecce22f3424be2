import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { count, excerpt } from "../../core/wording.ts";
import { callsOf, type Interaction, readInteraction } from "../interaction.ts";
import { InteractionStream } from "../interaction-events.ts";
import type { Log, LoggedCall } from "./log.ts";
import type { Source } from "./source.ts";
import type { Located } from "./values.ts";

const opening = z.object({
  event_type: z.literal("interaction.created"),
  interaction: z.object({ id: z.unknown().optional() }).optional(),
});

/** Reads one Interaction, or several that follow one another. */
export function readInteractions(values: readonly Located[], source: Source): Log {
  const chain = values.map((located) => withLine(located, source, readInteraction));
  return logOf("interaction", chain);
}

/** Reads the events of one Interaction, or of several that follow one another. */
export function readStreams(values: readonly Located[], source: Source): Log {
  let stream = new InteractionStream();
  const streams = [stream];
  for (const located of values) {
    const opened = opening.safeParse(located.value).data;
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

function withLine<T>({ value, line }: Located, { name }: Source, read: (value: unknown) => T): T {
  try {
    return read(value);
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    throw new GravlockError("invalid_input", `${name} line ${line}: ${error.reason}`, error.remedy);
  }
}
