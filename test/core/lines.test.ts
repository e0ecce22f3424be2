import fc from "fast-check";
import { expect, test } from "vitest";
import { countLines, linesOf, mapLines, skipLines } from "../../src/core/lines.ts";

test("lines are counted, skipped and rewritten as if the text had been split", () => {
  const texts = fc.string({ unit: fc.constantFrom("a", "\n", "\r") });
  const property = fc.property(texts, fc.nat(8), (text, skipped) => {
    const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
    expect([...linesOf(text)]).toEqual(lines);
    expect(countLines(text)).toBe(lines.length);
    expect(text.slice(skipLines(text, skipped))).toBe(lines.slice(skipped).join(""));
    expect(mapLines(text, (line, at) => at + line)).toBe(lines.map((line, at) => at + line).join(""));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
