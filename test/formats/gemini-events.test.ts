import fc from "fast-check";
import { expect, test } from "vitest";
import { parseGeminiEvent } from "../../src/formats/gemini-events.ts";

const SEEDED = { seed: 1, numRuns: 300 };
const text = fc.string({ unit: "binary" });
const of = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
const event = fc.oneof(
  of("init", { session_id: text }),
  of("message", { role: text, content: text }),
  of("tool_use", { tool_id: text, tool_name: text, parameters: fc.jsonValue() }),
  of("tool_result", { tool_id: text, status: text, error: fc.record({ message: text }) }),
  of("error", { message: text }),
  of("result", { status: text, stats: fc.record({ input_tokens: fc.nat(), output_tokens: fc.nat() }) }),
);

test("any event is read whole past fields that are new, and never from a line that was cut", () => {
  const property = fc.property(event, fc.jsonValue(), fc.nat(), (given, extra, cut) => {
    const line = JSON.stringify({ ...given, extra });
    expect(parseGeminiEvent(line)).toEqual(JSON.parse(JSON.stringify(given)));
    expect(parseGeminiEvent(line.slice(0, cut % line.length))).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});

test("an event whose first field has the wrong type is no event", () => {
  const wrong = fc.jsonValue().filter((value) => typeof value !== "string");
  const property = fc.property(event, wrong, (given, value) => {
    expect(parseGeminiEvent(JSON.stringify({ ...given, [Object.keys(given)[1]]: value }))).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});
