import fc from "fast-check";
import { expect, test } from "vitest";
import { readSessionRecord } from "../../src/formats/gemini-record.ts";

async function* linesOf(texts) {
  for (const text of texts) yield { text };
}

// Constructed.
const response = (id, response) => [{ functionResponse: { id, response } }];
const [unknown, read, waiting] = ["unknown", "read", "waiting"].map((id) => ({ id, name: id, args: { id } }));
const RECORD = [
  { sessionId: "x" },
  { type: "gemini", content: "Hm.", toolCalls: [unknown, read, waiting] },
  {
    type: "gemini",
    content: "Hm.",
    toolCalls: [unknown, { ...read, result: response("read", { output: "" }) }],
  },
  { type: "user", content: [...response("unknown", { error: "No such tool." }), ...response("read", {})] },
  { $set: { lastUpdated: "now" } },
  { type: "gemini", content: "Done.", tokens: { output: 2, thoughts: 5 } },
].map((line) => JSON.stringify(line));

test("each settled call is listed once, however often its message is written", async () => {
  expect(await readSessionRecord(linesOf([...RECORD, '{"type":"gemini","cont']))).toEqual({
    calls: [
      { call: read, error: undefined },
      { call: unknown, error: "No such tool." },
    ],
    lastOutputTokens: 7,
  });
});

test("gets through countless calls", async () => {
  const lines = Array.from({ length: 50_000 }, (_, at) => {
    const id = `call-${at}`;
    return JSON.stringify({ type: "gemini", toolCalls: [{ ...read, id, result: response(id, {}) }] });
  });
  expect((await readSessionRecord(linesOf(lines))).calls).toHaveLength(50_000);
});

test("stray lines change no call", async () => {
  const type = fc.constantFrom("user", "gemini", "message", "tool_use", "init");
  const shaped = fc.record({
    type,
    content: fc.jsonValue(),
    toolCalls: fc.jsonValue(),
    tokens: fc.jsonValue(),
  });
  const stray = fc.oneof(
    fc.string(),
    fc.json(),
    shaped.map((value) => JSON.stringify(value)),
  );
  const property = fc.asyncProperty(stray, fc.nat(RECORD.length), async (line, at) => {
    const { calls } = await readSessionRecord(linesOf(RECORD.toSpliced(at, 0, line)));
    expect(calls.map(({ call }) => call)).toEqual([read, unknown]);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
