import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { GravlockError } from "../../../src/core/errors.ts";
import { readExpected } from "../../../src/formats/replay/expected.ts";
import { readLog } from "../../../src/formats/replay/log.ts";
import { readSource } from "../../../src/formats/replay/source.ts";
import { errorOf } from "../../support/machine.ts";
import { edit, encoded, events, interaction, lines, sse, transcript, write } from "./logs.ts";

const CALLS = [edit("a.txt", "é\n# x", '}"\\', { StartLine: 2 }), write("b.json", '"quoted"')];
const read = (text, name = "log") => readLog({ name, text });
const callsIn = (log) => log.calls.map(({ call: { name, args } }) => ({ name, args }));

const FORMS = {
  lines: (calls) => lines(...calls),
  "lines with other keys": (calls) =>
    lines(...calls.map(({ name, args }, id) => ({ id, name, arguments: args, source: "x" }))),
  array: (calls) => JSON.stringify(calls, null, 2),
  "pretty calls": (calls) => calls.map((call) => JSON.stringify(call, null, "\t")).join("\n"),
  interaction: (calls) => JSON.stringify(interaction(calls), null, 2),
  chain: (calls) => JSON.stringify(calls.map((call, at) => interaction([call], { id: `i${at}` }))),
  stream: (calls) => sse(events(calls)),
  "stream payloads": (calls) => lines(...events(calls)),
  "chained streams": (calls) => calls.map((call, at) => sse(events([call], { id: `i${at}` }))).join(""),
  "full transcript": transcript,
  "short transcript": (calls) => transcript(calls.map((call) => encoded(call))),
};

const SAVINGS = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(["```json", text, "```"].join("\n")),
  (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
  (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  (text) => Buffer.from(text.replaceAll("\n", '\r# a "note {\r')),
  (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  (text) => Buffer.from(`# a note\n\n${text.replaceAll("\n", "\n \n  // another\n")}`),
];

describe.each(Object.entries(FORMS))("%s", (_, form) => {
  test("gives the same calls however the file was saved", async () => {
    for (const save of SAVINGS)
      expect(callsIn(readLog(await readSource("log", Readable.from([save(form(CALLS))]))))).toEqual(CALLS);
  });

  test("keeps any content exactly", () => {
    const content = fc.oneof(fc.string({ unit: "binary" }), fc.json());
    const property = fc.property(content, (text) => {
      expect(callsIn(read(form([write("a", text)])))).toEqual([write("a", text)]);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test("reads a damaged file or refuses it as input, and never crashes", () => {
    const text = form(CALLS);
    const junk = fc.constantFrom("", "\n", '"', "{", "]", "\\", "null", "0", "[");
    const property = fc.property(fc.nat(text.length), fc.nat(30), junk, (at, dropped, put) => {
      try {
        read(text.slice(0, at) + put + text.slice(at + dropped));
      } catch (error) {
        expect(error).toBeInstanceOf(GravlockError);
        expect(error.code).toBe("invalid_input");
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

const good = lines(CALLS[0]);
test.each([
  [`${good}\n# note\noops\n`, "log line 4 is not a JSON object."],
  [`${good}{"name":"a","args":{"b":"cut\n${good}`, "log line 2 is not valid JSON."],
  [`${good}{\n"name": "a",,\n}`, "log line 2 starts an object that is not valid JSON."],
  ['{\r\n# }\r\n"name":"a"}\r\n\roops', "log line 5 is not a JSON object."],
  [`[\n${good}`, "log line 1 opens an array that never closes."],
  ['{"name":"app","version":"1"}', "log line 1 is not part of a log."],
  ['{"id":"i","status":"completed","outputs":[]}', "log line 1 is not part of a log."],
  [`${good}{"args":{}}`, "log line 2 is not a tool call."],
  [good + transcript([]), "log line 2 is a transcript step, but line 1 is a tool call."],
  ['{"name":"a","args":{},"arguments":{}}', 'log line 1 has both "args" and "arguments".'],
  ['{"step_index":0,"type":"X","tool_calls":[{}]}', "log line 1 is a transcript step that cannot be read."],
  [`{"name":"a","args":${"[".repeat(100_000)}`, "log line 1 is nested more than 64 levels deep."],
  [
    lines(...events(CALLS).toSpliced(1, 1)),
    "log line 2: The stream cannot be read (step 0 goes on without having started).",
  ],
  ["\n# nothing\n", "log holds nothing to replay."],
])("names what is wrong, and where (%#)", async (text, reason) => {
  expect(await errorOf(() => read(text))).toMatchObject({ code: "invalid_input", reason });
});

test("refuses bytes that it would have to guess at", async () => {
  const bytes = Buffer.from(lines(CALLS[1], CALLS[0]), "latin1");
  expect((await errorOf(readSource("log", Readable.from([bytes])))).reason).toBe(
    "log line 2 is not valid UTF-8.",
  );
});

test("refuses endless input and too many calls", async () => {
  async function* endless() {
    const chunk = Buffer.alloc(1 << 20);
    for (;;) yield chunk;
  }
  expect((await errorOf(readSource("log", endless()))).reason).toBe("log holds more than 64 MiB.");
  expect((await errorOf(() => read('{"name":"a","args":{}}\n'.repeat(100_001)))).code).toBe("too_large");
});

test("a transcript's encoding goes by its calls, and by its name only if they disagree", async () => {
  expect(callsIn(read(transcript(CALLS), "transcript.jsonl"))).toEqual(CALLS);
  expect(callsIn(read(FORMS["short transcript"](CALLS), "transcript_full.jsonl"))).toEqual(CALLS);
  const mixed = transcript([encoded(CALLS[1]), CALLS[0]]);
  expect((await errorOf(() => read(mixed))).message).toMatch(/line 2 .* line 3 .* transcript_full\.jsonl/);
  expect(read(mixed, "logs/transcript_full.jsonl").format).toBe("transcript_full");
});

test("a stream that ends early is not completed", () => {
  const update = { event_type: "interaction.status_update", status: "completed" };
  expect(read(sse(events(CALLS))).status).toBe("completed");
  expect(read(sse(events(CALLS).slice(0, -1))).status).toBe("in_progress");
  expect(read(sse([...events(CALLS).slice(0, -1), update]))).toMatchObject({
    status: null,
    notices: ["The stream ends early, so calls may be missing."],
  });
});

test("a call that a chain repeats is taken once, and one that only shares an id is kept", () => {
  const [first, second] = CALLS.map((call) => ({ ...call, id: "c" }));
  const cut = { ...first, args: '{"Targ' };
  const log = read(lines(...[cut, first, first, second].map((call) => interaction([call]))));
  expect(callsIn(log)).toEqual(CALLS);
  expect(log.notices).toEqual(["Left out 2 calls that the log gives again under the same id."]);
});

test("expected steps may be steps, actions or null, and nothing else", async () => {
  const action = { kind: "delete", path: "a" };
  const step = { kind: "file", action };
  expect(readExpected({ name: "e", text: lines({ ...step, raw: 1 }, action, null) })).toEqual([
    step,
    step,
    null,
  ]);
  const error = await errorOf(() => readExpected({ name: "e", text: lines(action, CALLS[0]) }));
  expect(error.reason).toBe("e line 2 is not a step or an action.");
});
