import { applyPatch } from "diff";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hunksOf } from "../../../src/executor/hunks.ts";
import { confirmClaims } from "../../../src/tasks/review/confirm.ts";
import { planParts } from "../../../src/tasks/review/parts.ts";
import { readReply } from "../../../src/tasks/review/read-reply.ts";
import { finding, reply } from "./repository.ts";

const SEEDED = { seed: 5, numRuns: 300 };
const scraps = fc
  .array(fc.constantFrom("{", "}", "[", "]", '"', "\\", ",", "\n", "```", "a", " ", '"findings":['), {
    maxLength: 20,
  })
  .map((pieces) => pieces.join(""));

function changed({ from = "a.ts", ...texts }) {
  const bytes = Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]);
  return { path: "a.ts", from, redacted: [], ...Object.fromEntries(bytes) };
}

describe("the reader", () => {
  test.each([
    '{"findings":[]}',
    "[]",
    "```json\n[ ]\n```\n",
    'All is well.\r\n```json\r\n{\r\n  "findings": [ ]\r\n}\r\n```\r\nBye.',
    '{"summary":"ok","findings":[],"more":1}',
  ])("takes %j as clean", (text) => {
    expect(readReply(text)).toEqual({ claims: [], attempted: 0, problem: undefined });
  });

  test.each([
    "Looks good.",
    "{}",
    "The list is [] when the loop starts, which is a bug.",
    '{"findings":[],"issues":[{"what":"a bug"}]}',
    '{"findings":[]}\n**Severity**: high. The loop never ends.',
    '{"findings":[],"bug":{"level":"high","snippet":"x"}}',
    reply(finding({ severity: "constructor" })),
    reply(finding({ problem: " ", suggestion: "" })),
    '{"findings":null}',
    '{"findings":[...]}',
    '{"findings":[/* as above */]}',
    '{"findings":[,]}',
    `{"findings":[${JSON.stringify(finding())}, ...]}`,
    reply(JSON.stringify(finding())).slice(0, -2),
    '{"findings":[]',
    '{"findings":["a bug"]}',
    'I would say {"findings":[]} if it were sound, but it is not.',
    '{"findings":[],"issues":{"severity":"high"}}',
    reply(finding({ quote: undefined })),
    reply(...Array(501).fill(finding())),
  ])("does not trust unusable reply %#", (text) => {
    expect(readReply(text).problem).toBeDefined();
  });

  const TWO = [finding({ quote: "a();\nf([{a}, {b}]) {" }), finding()];

  test.each([
    ["a comma after the last finding", (json) => json.replace(/\]\}$/, ",\n]}")],
    ["a comma after the last field", (json) => json.replace('right."}', 'right.",}')],
    ["no comma between findings", (json) => json.replace('"},{"', '"}\n{"')],
    ["no comma between fields", (json) => json.replace('","file"', '"\n"file"')],
    ["a raw line break in a quote", (json) => json.replace("\\n", "\n")],
    ["each finding in a block of its own", () => `{"a":[1]}\n${reply(TWO[0])}\nAnd [2]:\n${reply(TWO[1])}`],
  ])("takes a reply with %s", (_, spoil) => {
    expect(spoil(reply(...TWO))).not.toBe(reply(...TWO));
    expect(readReply(spoil(reply(...TWO)))).toEqual({ claims: TWO, attempted: 2 });
  });

  test.each(["/\\d+/", 'f("a", "b")', 'say "hi" now'])("does not guess at %j left unescaped", (quote) => {
    const text = reply(finding({ quote: "QUOTE" }), finding()).replace("QUOTE", quote);
    expect(readReply(text)).toEqual({
      claims: [finding()],
      attempted: 2,
      problem: "Finding 1 is not a JSON object.",
    });
  });

  test("keeps the whole findings of a cut reply, and finishes no other", () => {
    const json = reply(...TWO);
    const ends = [...json.matchAll(/right\."\}/g)].map(({ 0: end, index }) => index + end.length);
    for (let cut = 0; cut < json.length - 1; cut++) {
      const { claims, problem } = readReply(json.slice(0, cut));
      expect(problem).toBeDefined();
      expect(claims).toEqual(TWO.slice(0, ends.filter((end) => end <= cut).length));
    }
  });

  test("takes a bare list, any case of severity, and a line as a string", () => {
    const { claims, problem } = readReply(JSON.stringify([finding({ severity: "High", startLine: "1" })]));
    expect([claims, problem]).toEqual([[finding()], undefined]);
  });

  test.each([
    [{ line: 3 }, 3, 3],
    [{ lines: "3-5" }, 3, 5],
    [{ lines: [3, 4, 5] }, 3, 5],
    [{ lines: { start: 3, end: 5 } }, 3, 5],
    [{ end_line: 5, start_line: "L3" }, 3, 5],
    [{ line: null }, 0, undefined],
  ])("reads the lines in %j", (lines, startLine, endLine) => {
    const text = reply({ ...finding({ startLine: undefined, endLine: undefined }), ...lines });
    expect(readReply(text)).toEqual({ claims: [finding({ startLine, endLine })], attempted: 1 });
  });

  test("reads other names for the fields, under any key, and keeps every explanation", () => {
    const item = {
      id: 1,
      Level: "WARNING",
      path: "a.ts",
      line: 1,
      snippet: "x",
      title: "One",
      message: "Two",
    };
    expect(readReply(JSON.stringify({ issues: [item] }))).toEqual({
      claims: [finding({ severity: "medium", quote: "x", problem: "One\nTwo", suggestion: "" })],
      attempted: 1,
    });
  });

  test("takes a suggestion for the problem where there is no other", () => {
    expect(readReply(reply(finding({ problem: undefined }))).claims).toEqual([
      finding({ problem: "Put it right." }),
    ]);
  });

  test("finds any quote after any narration, and never trusts a cut reply", () => {
    const narration = scraps.filter((text) => !text.includes("findings"));
    fc.assert(
      fc.property(narration, scraps, fc.nat(), (before, quote, cut) => {
        const json = reply(finding({ quote }), finding());
        expect(readReply(before + json)).toEqual({
          claims: [finding({ quote }), finding()],
          attempted: 2,
          problem: undefined,
        });
        expect(readReply(before + json.slice(0, cut % (json.length - 1))).problem).toBeDefined();
      }),
      SEEDED,
    );
  });

  test.each(["[", '"findings":[', '"findings":[[]]', "[ ", '"findings" ', "\\"])(
    "gets through a megabyte of %j",
    (unit) => {
      expect(readReply(unit.repeat(1_000_000 / unit.length)).problem).toBeDefined();
    },
  );
});

const NO_OTHER_FILES = { read: async () => undefined };

describe("a quote", () => {
  const after = "a();\nif (x) {\n\tb();\n}\na();\n7| table\n";
  const check = (fields) =>
    confirmClaims(
      [finding(fields)],
      [changed({ from: "old.ts", before: "gone();\n", after, diff: "" })],
      NO_OTHER_FILES,
    );

  test.each([
    [
      { quote: "a();", startLine: 4 },
      { startLine: 5, correctedFrom: 4 },
    ],
    [{ quote: "a();", startLine: 2 }, { startLine: 1 }],
    [
      { quote: "  if (x) {\r\n      b();\r\n", startLine: 2 },
      { endLine: 3, correctedFrom: null },
    ],
    [
      { quote: "2| if (x) {\n3| \tb();", file: "b/a.ts" },
      { file: "a.ts", startLine: 2, endLine: 3 },
    ],
    [
      { quote: "b();", startLine: 0 },
      { startLine: 3, correctedFrom: null },
    ],
    [{ quote: "7| table" }, { startLine: 6, quote: "7| table" }],
    [
      { quote: "gone();", file: "old.ts" },
      { file: "a.ts", removed: true },
    ],
  ])("is placed: %j", async (claim, placed) => {
    expect((await check(claim)).findings).toMatchObject([placed]);
  });

  test.each([
    [{ quote: "if(x) {" }, "quote_not_found"],
    [{ quote: "a();\nb();" }, "quote_not_found"],
    [{ quote: " \n" }, "quote_not_found"],
    [{ quote: "3| " }, "quote_not_found"],
    [{ quote: "a();", file: "../a.ts" }, "file_not_in_change"],
  ])("is set apart: %j", async (claim, reason) => {
    expect(await check(claim)).toMatchObject({ findings: [], unconfirmed: [{ reason }] });
  });
});

test("a diff cut into parts fits them, keeps its line numbers and still makes the change", () => {
  const text = fc
    .array(fc.nat(30), { maxLength: 120, size: "max" })
    .map((numbers) => numbers.map((n) => `línea ${n}\n`).join(""));
  const header = "--- a/f\n+++ b/f\n";
  fc.assert(
    fc.property(text, text, fc.integer({ min: 120, max: 600 }), (before, after, room) => {
      const parts = planParts(
        [{ path: "f", diff: Buffer.from(header + hunksOf(before, after).text), whole: Buffer.from(after) }],
        room,
      );
      const diffs = parts.map((part) => part.map(({ diff }) => diff).join(""));
      for (const diff of diffs) expect(Buffer.byteLength(diff)).toBeLessThanOrEqual(room);
      for (const part of parts) expect(planParts(part, room)).toEqual([part]);
      const hunks = diffs.join("").replaceAll(header, "");
      expect(applyPatch(before, header + hunks)).toBe(after);
      for (const [, start, added] of hunks.matchAll(/ \+(\d+)\S* @@\n\+(.*)/g))
        expect(after.split("\n")[start - 1]).toBe(added);
    }),
    SEEDED,
  );
});

test("a removed line is not mistaken for its twin, nor a line that only moved down for a removed one", async () => {
  const [before, after] = ["check();\na();\nb();\ncheck();\n", "x();\ny();\na();\nb();\ncheck();\n"];
  const file = changed({ before, after, diff: hunksOf(before, after).text });
  const claims = [finding({ quote: "check();" }), finding({ quote: "a();", startLine: 2 })];
  expect((await confirmClaims(claims, [file], NO_OTHER_FILES)).findings).toMatchObject([
    { startLine: 1, removed: true },
    { startLine: 3, removed: false },
  ]);
});
