import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, encodeText } from "../../src/core/text.ts";

const seeded = { seed: 20261225, numRuns: 500 };

test("whatever decodes as text encodes back to the same bytes", () => {
  const starts = fc.constantFrom([], [0xef, 0xbb, 0xbf], [0xff, 0xfe], [0xfe, 0xff]);
  const bodies = fc.oneof(
    fc.uint8Array({ min: 32 }),
    fc.string({ unit: "grapheme" }).map((text) => Buffer.from(text)),
  );
  let decoded = 0;
  fc.assert(
    fc.property(starts, bodies, (start, body) => {
      const bytes = Buffer.from([...start, ...body]);
      const text = decodeText(bytes);
      fc.pre(text !== undefined);
      decoded++;
      expect(encodeText(text.text, text)).toEqual(bytes);
    }),
    seeded,
  );
  expect(decoded).toBe(seeded.numRuns);
});

test.each([
  ["a NUL", Buffer.from("ELF\0\0\0\0\0\0")],
  ["control codes and no NUL", Buffer.from(Array.from({ length: 255 }, (_, byte) => byte + 1))],
])("bytes with %s are a binary", (_, bytes) => {
  expect(decodeText(bytes)).toBeUndefined();
});

test("Windows-1252 keeps its own signs", () => {
  const bytes = Buffer.from("\x93caf\xe9\x94 \x96 5 \x80", "latin1");
  expect(decodeText(bytes)).toEqual({ text: "“café” – 5 €", encoding: "latin1", bom: false });
});

test.each(["plain\n", "é € 😀\n"])("a large file of %j reads like a small one", (line) => {
  const text = line.repeat(200_000);
  expect(decodeText(Buffer.from(text)).text === text).toBe(true);
});
