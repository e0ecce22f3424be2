import { createParser } from "eventsource-parser";
import { z } from "zod";
import {
  type Interaction,
  type InteractionStep,
  interactionSchema,
  isCall,
  parseWire,
  problemSchema,
  stepSchema,
  unreadable,
  wordSchema,
} from "./interaction.ts";
import { jsonOrText } from "./json.ts";

const eventSchema = z.object({
  event_type: z.string().optional(),
  event_id: wordSchema,
  interaction: interactionSchema.optional(),
  interaction_id: wordSchema,
  status: wordSchema,
  // JSON made from protocol buffers may leave a zero out.
  index: z.number().default(0),
  step: stepSchema.optional(),
  delta: stepSchema
    .partial()
    .extend({ text: z.string().optional(), annotations: z.array(z.unknown()).nullish() })
    .optional(),
  error: problemSchema.optional(),
});
type StreamEvent = z.infer<typeof eventSchema>;

/** What an event added, for showing progress. */
type StreamAddition = { started: InteractionStep } | { text: string };

interface PartialStep {
  step: InteractionStep;
  text: string;
  annotations: unknown[];
  fragments: string;
  stopped: boolean;
}

/** Gives a function that takes a stream's text piece by piece, and returns the events that each completes. */
export function sseSplitter(): (piece: string) => unknown[] {
  const events: unknown[] = [];
  const parser = createParser({
    onEvent: ({ data }) => {
      if (data !== "" && data !== "[DONE]") events.push(jsonOrText(data));
    },
  });
  return (piece) => {
    parser.feed(piece);
    return events.splice(0);
  };
}

/** Puts an Interaction together from its events. Kinds of event that it does not know are passed over. */
export class InteractionStream {
  /** Whether it has seen `interaction.created`, and so has missed nothing. */
  began = false;
  /** Whether it has seen `interaction.completed`, which comes whatever the status. */
  ended = false;
  lastEventId: string | undefined;
  /** Everything but the steps. */
  head: Omit<Interaction, "steps"> = {};
  readonly #steps = new Map<number, PartialStep>();
  readonly #eventIds = new Set<string>();

  get interaction(): Interaction {
    return { ...this.head, steps: [...this.#steps.values()].map(stepOf) };
  }

  /** Takes the parsed JSON of one event. Throws `bad_reply` if it is not one. */
  add(json: unknown): StreamAddition | undefined {
    const event = parseWire(eventSchema, json, "stream event");
    if (event.event_id) {
      // A resumed stream may repeat itself.
      if (this.#eventIds.has(event.event_id)) return undefined;
      this.#eventIds.add(event.event_id);
      this.lastEventId = event.event_id;
    }
    if (event.event_type?.startsWith("step.")) return this.#addToStep(event);
    this.began ||= event.event_type === "interaction.created";
    this.ended ||= event.event_type === "interaction.completed";
    const { steps: _, ...told } = event.interaction ?? { id: event.interaction_id, status: event.status };
    const known = Object.entries({ problem: event.error, ...told }).filter(
      ([, value]) => value !== undefined,
    );
    this.head = { ...this.head, ...Object.fromEntries(known) };
    return undefined;
  }

  #addToStep({ event_type: type, index, step, delta }: StreamEvent): StreamAddition | undefined {
    if (type === "step.start" && step) {
      if (this.#steps.has(index)) throw unreadable("stream", `step ${index} starts twice`);
      this.#steps.set(index, { step, text: "", annotations: [], fragments: "", stopped: false });
      return { started: step };
    }
    const partial = this.#steps.get(index);
    if (partial && type === "step.stop") partial.stopped = true;
    if (!delta) return undefined;
    if (!partial) throw unreadable("stream", `step ${index} goes on without having started`);
    return addDelta(partial, delta);
  }
}

function addDelta(
  partial: PartialStep,
  delta: NonNullable<StreamEvent["delta"]>,
): StreamAddition | undefined {
  const { type, text = "", annotations, ...fields } = delta;
  for (const annotation of annotations ?? []) partial.annotations.push(annotation);
  if (type === "text" && partial.step.type === "model_output") {
    partial.text += text;
    return { text };
  }
  if (type === "arguments_delta" && typeof fields.arguments === "string")
    partial.fragments += fields.arguments;
  // A built-in call or result gets its fields in a delta of its own type.
  if (type === partial.step.type || type === "thought_signature") Object.assign(partial.step, fields);
  return undefined;
}

function stepOf({ step, text, annotations, fragments, stopped }: PartialStep): InteractionStep {
  const block = { type: "text", text, ...(annotations.length > 0 && { annotations }) };
  if (text) return { ...step, content: [...(step.content ?? []), block] };
  // The arguments of a call that was cut off stay text, so that nothing can take them for whole.
  if (isCall(step) && !stopped) return { ...step, arguments: fragments };
  return fragments ? { ...step, arguments: jsonOrText(fragments) } : step;
}
