import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, encodeText, encodingNamed } from "../../src/core/text.ts";

const seeded = { seed: 20261225, numRuns: 500 };

test("whatever decodes whole encodes back to the same bytes", () => {
  const formats = fc.constantFrom(
    (text) => [Buffer.from(text)],
    (text) => [Buffer.from(`\ufeff${text}`), "shift_jis"],
    (text) => [Buffer.from(`\ufeff${text}`, "utf16le")],
    (text) => [Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    (text) => [Buffer.from(text, "utf16le"), "utf-16le"],
    (text) => [Buffer.from(text), "windows-1252"],
  );
  const property = fc.property(formats, fc.string({ unit: "grapheme" }), (save, text) => {
    const [bytes, encoding] = save(`a${text}`);
    const decoded = decodeText(bytes, encoding);
    expect(decoded.undecodableLine).toBeUndefined();
    expect(encodeText(decoded.text, decoded)).toEqual(bytes);
  });
  fc.assert(property, seeded);
});

test.each([
  ["a NUL", Buffer.from("ELF\0\0\0\0\0\0")],
  ["control codes and no NUL", Buffer.from(Array.from({ length: 255 }, (_, byte) => byte + 1))],
])("bytes with %s are a binary", (_, bytes) => {
  expect(decodeText(bytes)).toBeUndefined();
});

test.each([
  ["latin1", "93636166e9942080", "“café” €"],
  ["Shift_JIS", "93fa967b8cea955c", "日本語表"],
  ["GBK", "d6d0cec4", "中文"],
  ["cp1251", "ecdf", "мЯ"],
])("%s is read and written where it is named", (label, hex, text) => {
  const format = { encoding: encodingNamed(label), bom: false };
  expect(decodeText(Buffer.from(hex, "hex"), format.encoding)).toEqual({ text, ...format });
  expect(encodeText(text, format).toString("hex")).toBe(hex);
  expect(encodeText("😀", format)).toBeUndefined();
});

test.each([
  ["a stray byte", Buffer.concat([Buffer.from("é\n"), Buffer.of(0xff), Buffer.from("語")]), "é\n\ufffd語", 2],
  ["a cut inside a character", Buffer.from("é\n\n語").subarray(0, -1), "é\n\n\ufffd", 3],
  ["a U+FFFD of its own", Buffer.from("é\ufffd"), "é\ufffd", undefined],
])("UTF-8 with %s keeps the rest of its text", (_, bytes, text, undecodableLine) => {
  expect(decodeText(bytes)).toEqual({ text, encoding: "utf-8", bom: false, undecodableLine });
});

test.each(["plain\n", "é € 😀\n"])("a large file of %j reads like a small one", (line) => {
  const text = line.repeat(200_000);
  expect(decodeText(Buffer.from(text)).text === text).toBe(true);
});
