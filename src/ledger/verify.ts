import { z } from "zod";
import { count } from "../core/wording.ts";
import { CHAIN_START, hashOf } from "./chain.ts";

const MAX_PROBLEMS = 100;
/** Past this many more, the input is no export at all, and may never end. */
const MAX_UNLISTED = 10_000;

const digest = z.string().regex(/^[0-9a-f]{64}$/);
const headSchema = z.strictObject({ head: z.strictObject({ seq: z.int().nonnegative(), hash: digest }) });
const eventSchema = z.object({
  seq: z.int().positive(),
  at: z.number(),
  run: z.string(),
  body: z.object({ type: z.string() }),
  content: z.record(z.string(), z.string()),
  previous: digest,
  hash: digest,
});

/** The last event so far. Its hash is unknown if it could not be read. */
interface ChainLink {
  seq: number;
  hash: string | undefined;
}

/** Checks an export from end to end, holding one entry at a time. No problems means that the chain is whole. */
export async function verifyChain(
  entries: AsyncIterable<unknown> | Iterable<unknown>,
): Promise<{ events: number; problems: string[] }> {
  const problems: string[] = [];
  let [events, unlisted, place] = [0, 0, 0];
  const report = (problem: string | undefined) => {
    if (problem === undefined) return;
    if (problems.length < MAX_PROBLEMS) problems.push(problem);
    else unlisted++;
  };
  let last: ChainLink = { seq: 0, hash: CHAIN_START };
  let ended = false;

  for await (const entry of entries) {
    if (unlisted >= MAX_UNLISTED)
      return {
        events,
        problems: [...problems, `Reading stopped at entry ${place}, after too many problems.`],
      };
    place++;
    if (ended) {
      report(`Entry ${place} comes after the head, where the chain ends.`);
      continue;
    }
    const event = eventSchema.safeParse(entry).data;
    const head = event ? undefined : headSchema.safeParse(entry).data?.head;
    if (event) {
      events++;
      report(faultInOrder(event, last, place));
      report(faultInHash(entry, event));
      if (event.seq > last.seq || last.hash === undefined) last = event;
    } else if (head) {
      ended = true;
      report(faultInHead(head, last));
    } else {
      report(`Entry ${place}, where event ${last.seq + 1} belongs, is malformed.`);
      last = { seq: last.seq + 1, hash: undefined };
    }
  }

  if (unlisted > 0) problems.push(`${count(unlisted, "more problem")} not listed.`);
  if (!ended) problems.push(`The head is missing, so events after number ${last.seq} may have been removed.`);
  return { events, problems };
}

function faultInOrder(
  event: z.infer<typeof eventSchema>,
  last: ChainLink,
  place: number,
): string | undefined {
  if (event.seq > last.seq + 1) return `${missing(last.seq + 1, event.seq - 1)} before event ${event.seq}.`;
  // What could not be read may not have been an event at all.
  if (last.hash === undefined) return undefined;
  if (event.seq <= last.seq)
    return `Event ${event.seq} is out of order: it is entry ${place}, after event ${last.seq}.`;
  if (event.previous === last.hash) return undefined;
  if (last.seq === 0) return "Event 1 does not start a chain: it names an event before it.";
  return `Event ${event.seq} does not follow from event ${last.seq}: one of them was replaced.`;
}

function faultInHash(entry: unknown, { seq, hash }: z.infer<typeof eventSchema>): string | undefined {
  return matchesHash(entry, hash) ? undefined : `Event ${seq} was altered: it does not match its hash.`;
}

function faultInHead(head: ChainLink, last: ChainLink): string | undefined {
  if (head.seq > last.seq) return `${missing(last.seq + 1, head.seq)} from the end.`;
  if (last.hash === undefined) return undefined;
  if (head.seq < last.seq) return `The head is at event ${head.seq}, but the events go on to ${last.seq}.`;
  return head.hash === last.hash
    ? undefined
    : `The head does not match event ${last.seq}: one of them was replaced.`;
}

function missing(first: number, last: number): string {
  return first === last ? `Event ${first} is missing` : `Events ${first} to ${last} are missing`;
}

// From the entry as it stands, not as it was parsed, so that a field which was added counts too.
function matchesHash(entry: unknown, hash: string): boolean {
  const { hash: _, ...fields } = Object(entry);
  try {
    return hashOf(fields) === hash;
  } catch {
    // Nested too deep for the stack, as no event of ours is.
    return false;
  }
}
