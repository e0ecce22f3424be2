import fc from "fast-check";
import { expect, test } from "vitest";
import { GravlockError } from "../../src/core/errors.ts";
import { answerOf, callsOf, readInteraction, readProblem } from "../../src/formats/interaction.ts";
import { InteractionStream, sseSplitter } from "../../src/formats/interaction-events.ts";
import { errorOf } from "../support/machine.ts";

const RUNS = { seed: 20_270_105, numRuns: 300 };
const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
const said = (text) => ({ type: "model_output", content: [{ type: "text", text }] });
const start = (index, step) => ({ event_type: "step.start", index, step });
const delta = (index, more) => ({ event_type: "step.delta", index, delta: more });
const stop = (index) => ({ event_type: "step.stop", index });

/** A constructed stream: a call whose arguments come in these fragments, then an answer in these pieces. */
const eventsOf = (fragments, pieces) => [
  { event_type: "interaction.created", interaction: { id: "i", agent: "a", status: "in_progress" } },
  start(0, { type: "function_call", id: "c", name: "f", arguments: {} }),
  ...fragments.map((text) => delta(0, { type: "arguments_delta", arguments: text })),
  stop(0),
  start(1, { type: "model_output" }),
  ...pieces.map((text) => delta(1, { type: "text", text })),
  stop(1),
  { event_type: "something.new" },
  { event_type: "interaction.completed", interaction: { status: "requires_action" } },
];

function assemble(...pieces) {
  const stream = new InteractionStream();
  for (const event of pieces.flat().flatMap(sseSplitter())) stream.add(event);
  return stream.interaction;
}

function cutAt(text, places) {
  const ends = [0, ...places.map((at) => at % (text.length + 1)).sort((a, b) => a - b), text.length];
  return ends.slice(1).map((end, at) => text.slice(ends[at], end));
}

test("lists every call in order, with whether Google answered it", () => {
  const { steps, ...head } = readInteraction({
    id: "i",
    agent: "a",
    status: "requires_action",
    usage: { total_input_tokens: "7", total_output_tokens: 2, total_thought_tokens: 3 },
    steps: [
      said("Narration"),
      { type: "code_execution_call", id: "1", arguments: { code: "ls" } },
      { type: "google_search_call", id: "2", arguments: { queries: ["q"] } },
      { type: "url_context_call", id: "3", arguments: { urls: ["u"] } },
      { type: "code_execution_result", call_id: "1", is_error: true, result: "No shell" },
      { type: "google_search_result", call_id: "2", result: [] },
      { type: "function_call", id: "4", name: "view_file" },
      said("An"),
      { type: "thought" },
      said("swer"),
    ],
  });
  expect(head).toEqual({ id: "i", agent: "a", status: "requires_action", usage: { input: 7, output: 5 } });
  expect(callsOf(steps).map(({ call, answered, error }) => [call, answered, error])).toEqual([
    [{ id: "1", name: "code_execution", args: { code: "ls" } }, true, "No shell"],
    [{ id: "2", name: "google_search", args: { queries: ["q"] } }, true, undefined],
    [{ id: "3", name: "url_context", args: { urls: ["u"] } }, false, undefined],
    [{ id: "4", name: "view_file", args: {} }, false, undefined],
  ]);
  expect(answerOf(steps)).toBe("Answer");
});

test.each([null, "text", {}, { steps: [7] }])("refuses %j as an interaction", async (json) => {
  expect((await errorOf(() => readInteraction(json))).code).toBe("bad_reply");
});

test.each([
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["comments and an end marker", (text) => `: hello\n\n${text}data: [DONE]\n\n`],
])("reads a stream with %s", (_, save) => {
  const interaction = assemble(save(sse(eventsOf(['{"a"', ":1}"], ["Hi"]))));
  expect(interaction).toMatchObject({ id: "i", agent: "a", status: "requires_action" });
  expect(callsOf(interaction.steps)[0].call).toEqual({ id: "c", name: "f", args: { a: 1 } });
});

test("never gives arguments for a call whose step did not stop", () => {
  const { steps, status } = assemble(sse(eventsOf(['{"a":1}'], []).slice(0, 3)));
  expect([status, callsOf(steps)[0].call.args]).toEqual(["in_progress", '{"a":1}']);
});

test("reads the same however a stream is cut up, and whichever events are repeated", () => {
  const places = fc.array(fc.nat());
  const text = fc.string({ unit: "binary" });
  const property = fc.property(fc.object(), text, places, places, (args, answer, cuts, repeats) => {
    const json = JSON.stringify(args);
    const events = eventsOf(cutAt(json, cuts), cutAt(answer, cuts))
      .map((event, at) => ({ ...event, event_id: `e${at}` }))
      .flatMap((event, at) => (repeats[at] % 2 ? [event, event] : [event]));
    const { steps } = assemble(cutAt(sse(events), cuts));
    expect([callsOf(steps)[0].call.args, answerOf(steps)]).toEqual([JSON.parse(json), answer]);
  });
  fc.assert(property, RUNS);
});

test("gets through one endless event in small pieces, and through countless events", () => {
  const answer = "a".repeat(8_000_000);
  expect(answerOf(assemble(sse(eventsOf([], [answer])).match(/.{1,16}/gs)).steps) === answer).toBe(true);
  expect(answerOf(assemble(sse(eventsOf([], Array(100_000).fill("a")))).steps)).toHaveLength(100_000);
});

test("leaves arguments that are nested without end as text, and refuses such an event", async () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  expect(callsOf(assemble(sse(eventsOf([deep], []))).steps)[0].call.args === deep).toBe(true);
  const event = `data: {"event_type":"step.start","step":{"type":"function_result","result":${deep}}}\n\n`;
  expect((await errorOf(() => assemble(event))).code).toBe("bad_reply");
});

test("gives a result or a coded error for anything at all", () => {
  const key = fc.constantFrom(
    ...[
      "event_type",
      "interaction",
      "step",
      "steps",
      "delta",
      "index",
      "type",
      "content",
      "text",
      "arguments",
    ],
    ...["id", "call_id", "status", "usage", "total_input_tokens", "error", "errors", "details", "toString"],
  );
  const word = fc.constantFrom(
    "step.start",
    "step.delta",
    "model_output",
    "function_call",
    "x_result",
    "text",
  );
  const junk = fc.anything({ key, values: [word, fc.jsonValue({ maxDepth: 0 })], maxDepth: 3 });
  const type = fc.record({ type: word });
  const part = fc.tuple(type, fc.dictionary(key, junk, { maxKeys: 2 })).map(([a, b]) => ({ ...a, ...b }));
  const event = fc.record({ event_type: word, index: fc.nat(1), step: part, delta: part });
  const property = fc.property(
    fc.array(fc.oneof(event, event, junk)),
    fc.array(part),
    junk,
    (events, steps, other) => {
      const usage = { total_input_tokens: other };
      for (const read of [() => assemble(sse(events)), () => readInteraction({ steps, usage })]) {
        try {
          const found = read().steps;
          expect([answerOf(found), callsOf(found)]).toEqual([expect.any(String), expect.any(Array)]);
        } catch (error) {
          expect(error).toBeInstanceOf(GravlockError);
        }
      }
      expect(readProblem(JSON.stringify({ error: other }))).toBeTypeOf("object");
    },
  );
  fc.assert(property, RUNS);
});
