import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { protobufText } from "../../src/formats/agy-database.ts";
import { readAgyStream } from "../../src/formats/agy-stream.ts";
import { readAgyTranscriptStep } from "../../src/formats/agy-transcript.ts";
import { readLines } from "../../src/system/output.ts";
import { field } from "../stand-ins/agy/database.ts";

const SEEDED = { seed: 7, numRuns: 300 };
const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[]:,\n\tnu a世\u0001', "🙂", '{"event"') });
const result = (response) => JSON.stringify({ event: "result", result: { status: "SUCCESS", response } });

async function eventsOf(text, maxChars = 10_000_000) {
  const events = [];
  for await (const event of readAgyStream(readLines([Buffer.from(text)], maxChars), maxChars))
    events.push(event);
  return events;
}

describe("agy's stream", () => {
  it("is read past banners, CRLF, new events and a damaged one", async () => {
    const lines = ["Hello", '{"event":"later"}', '{"event":"step_update","step_update":{"sta', result("Hi")];
    const events = await eventsOf(lines.join("\r\n"));
    expect(events.map(({ type }) => type)).toEqual(["text", "unknown", "unknown", "result"]);
  });

  it("takes an envelope that is spread over lines, and leaves other JSON as text", async () => {
    const [envelope] = await eventsOf(JSON.stringify({ status: "SUCCESS", response: "Hi" }, null, 2));
    expect(envelope.result.response).toBe("Hi");
    for (const text of ['{\n  "status": "ok"\n}\n', '{"status":"OK"}\n', '{"kind":"click"}\n']) {
      expect(await eventsOf(text)).toEqual([{ type: "text", text }]);
    }
  });

  it("gives any answer back when its newlines were left raw", async () => {
    const property = fc.asyncProperty(awkward, async (response) => {
      const raw = result(response).replace(/\\./g, (escaped) => (escaped === "\\n" ? "\n" : escaped));
      expect(await eventsOf(raw)).toMatchObject([{ result: { response } }]);
    });
    await fc.assert(property, SEEDED);
  });

  it("keeps the start of an answer wherever the limit falls", async () => {
    const start = result("").length - '"}}'.length;
    const property = fc.asyncProperty(awkward, fc.nat(), async (text, place) => {
      const line = result(`${text}end`);
      const [event, mark] = await eventsOf(line, start + (place % (line.length - start - 3)));
      expect(`${text}end`.startsWith(event.result.response)).toBe(true);
      expect(mark).toEqual({ type: "cut" });
    });
    await fc.assert(property, SEEDED);
  });

  it("loses nothing of text that is not its JSON", async () => {
    const property = fc.asyncProperty(awkward, async (text) => {
      fc.pre(!text.includes("event"));
      expect((await eventsOf(`${text}\n`)).map((event) => event.text).join("")).toBe(`${text}\n`);
    });
    await fc.assert(property, SEEDED);
  });

  it.each([
    ["nesting", `{"a":${"[".repeat(1_000_000)}`],
    ["nesting that closes", `{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}`],
    ["unfinished events", '{"event":"step_update","a":[\n'.repeat(100_000)],
    ["escapes", `{"a":"${"\\".repeat(1_000_001)}`],
    ["lines in one string", `{"a":"${"x\n".repeat(100_000)}`],
  ])("gets through endless %s", async (_, text) => {
    expect((await eventsOf(`${text}\n${result("Hi")}`)).at(-1).result.response).toBe("Hi");
  });
});

describe("a transcript's step", () => {
  const stepWith = (args) => ({
    step_index: 1,
    type: "PLANNER_RESPONSE",
    tool_calls: [{ name: "tool", args }],
  });
  const callOf = (args, format) => readAgyTranscriptStep(stepWith(args), format).calls[0];

  it("has its arguments decoded only where the format encodes them", () => {
    const args = { Content: '"42"', Line: "7", Overwrite: "false", Bare: "src/a.ts" };
    expect(callOf(args, "transcript_full").args).toEqual(args);
    expect(callOf(args, "transcript")).toEqual({
      name: "tool",
      args: { Content: "42", Line: 7, Overwrite: false, Bare: "src/a.ts" },
      truncated: [],
    });
  });

  it("names the arguments that were cut", () => {
    const args = { Path: '"a"', Marked: '"a<truncated 90 bytes>z"', Unclosed: '"abc' };
    expect(callOf(args, "transcript").truncated).toEqual(["Marked", "Unclosed"]);
    expect(callOf(args, "transcript_full").truncated).toEqual([]);
  });

  it("does not decode an argument that is nested without end", () => {
    const { args, truncated } = callOf({ Deep: "[".repeat(100_000) + "]".repeat(100_000) }, "transcript");
    expect([typeof args.Deep, truncated]).toEqual(["string", ["Deep"]]);
  });

  it("gives any encoded value back, and takes anything else for no step", () => {
    const property = fc.property(fc.jsonValue(), (value) => {
      expect(callOf({ value: JSON.stringify(value) }, "transcript").args).toEqual(
        JSON.parse(JSON.stringify({ value })),
      );
      expect(readAgyTranscriptStep(value, "transcript")).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });
});

describe("a protobuf payload", () => {
  // A varint of ten bytes, a 32-bit field and a 64-bit one.
  const others = Buffer.from(
    `08${"ff".repeat(9)}01 1501020304 190102030405060708`.replaceAll(" ", ""),
    "hex",
  );
  const payload = (text) =>
    Buffer.concat([others, field(20, Buffer.concat([field(3, others), field(1, Buffer.from(text))]))]);

  it("gives the text at a path, and nothing once its end is missing", () => {
    const property = fc.property(fc.string({ unit: "grapheme", size: "medium" }), fc.nat(), (text, place) => {
      const bytes = payload(text);
      expect(protobufText(bytes, [20, 1])).toBe(text);
      expect(protobufText(bytes.subarray(0, place % bytes.length), [20, 1])).toBeUndefined();
    });
    fc.assert(property, SEEDED);
  });

  it("gets through countless fields, and gives up on an endless varint", () => {
    expect(protobufText(Buffer.concat([...Array(200_000).fill(others), payload("Hi")]), [20, 1])).toBe("Hi");
    expect(protobufText(Buffer.alloc(10_000_000, 0x80), [20, 1])).toBeUndefined();
  });

  it("never reads past any bytes at all", () => {
    const property = fc.property(fc.uint8Array({ size: "medium" }), (bytes) => {
      expect((protobufText(field(20, Buffer.from(bytes)), [20, 1]) ?? "").length).toBeLessThanOrEqual(
        bytes.length,
      );
    });
    fc.assert(property, { ...SEEDED, numRuns: 3000 });
  });
});
