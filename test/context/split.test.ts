import fc from "fast-check";
import { expect, test } from "vitest";
import { emptyManifest } from "../../src/context/manifest.ts";
import { packQuestion } from "../../src/context/pack.ts";
import { mapOf, planParts } from "../../src/context/plan.ts";
import { fitsIn, packedBytes, splitContext } from "../../src/context/split.ts";
import { countBreaks } from "../../src/core/lines.ts";

const limitsOf = (maxTextBytes) => ({ maxTextBytes, mediaTypes: ["image/png"], maxMediaBytes: 10 });
const contextOf = (blocks, media = []) => ({
  prompt: "why?",
  blocks,
  media,
  numbered: false,
  manifest: emptyManifest(),
});
const weighed = (sizes) => Object.entries(sizes).map(([relative, bytes]) => ({ relative, bytes }));

test("any texts are cut into parts that fit, lose nothing and keep their line numbers", () => {
  const unit = fc.constantFrom(
    "\n",
    "\r\n",
    "a",
    "é",
    "語",
    "😀",
    "x".repeat(90),
    "😀".repeat(70),
    "\n".repeat(60),
  );
  const texts = fc.array(fc.string({ unit, maxLength: 40, size: "max" }), { minLength: 1, maxLength: 4 });
  const holds = (all, room) => {
    const blocks = all.map((text, at) => ({ kind: at === 2 ? "pasted" : "file", name: `f${at}`, text }));
    const parts = splitContext(contextOf(blocks), limitsOf(room));
    const joined = Object.fromEntries(blocks.map(({ name }) => [name, ""]));
    for (const part of parts) {
      const limits = limitsOf(room + packedBytes(contextOf([])));
      expect(fitsIn(part, limits)).toBe(true);
      expect(Buffer.byteLength(packQuestion(part, limits).text)).toBeLessThanOrEqual(packedBytes(part));
      for (const { name, lines, text } of part.blocks) {
        expect([lines?.start ?? 1, text.isWellFormed()]).toEqual([countBreaks(joined[name]) + 1, true]);
        joined[name] += text;
      }
    }
    expect(Object.values(joined)).toEqual(all);
  };
  fc.assert(fc.property(texts, fc.integer({ min: 150, max: 3000 }), holds), { seed: 14, numRuns: 100 });
});

test("media is shared out by its own limit", () => {
  const media = [6, 4, 6].map((size, at) => ({
    path: `${at}.png`,
    mimeType: "image/png",
    bytes: Buffer.alloc(size),
  }));
  expect(splitContext(contextOf([], media), limitsOf(1000)).map((part) => part.media.length)).toEqual([2, 1]);
});

test("a plan keeps a folder together where it can, and gives a large file a part of its own", () => {
  const files = weighed({
    "a/1": 3000,
    "b/1": 3000,
    "b/2": 3000,
    "c/1": 100,
    "c/huge": 90_000,
    "c/z/1": 100,
    d: 100,
  });
  expect(
    planParts(files, limitsOf(10_000)).map((part) => part.map(({ relative }) => relative).join(" ")),
  ).toEqual(["a/1", "b/1 b/2 c/1", "c/huge", "c/z/1 d"]);
});

test("the map stays short, however many folders there are", () => {
  const many = (name) => weighed(Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [name(at), 1])));
  expect(mapOf(many((at) => `src/${at % 2}/${at}/a`))).toBe(
    "src/0/ (2,500 files, 2.4 KiB)\nsrc/1/ (2,500 files, 2.4 KiB)\n",
  );
  expect(mapOf(many((at) => `${at}/a`))).toMatch(/^.{8000,8192}and \d+ more\n$/s);
});
