import fc from "fast-check";
import { expect, test } from "vitest";
import { paginate } from "../../src/present/pages.ts";

const RUN = "0123456789abcdef";

test("pages fit in bytes, split no character, and join back into the text", () => {
  const texts = fc.array(fc.constantFrom("a", "\n", "😀", "語", "x".repeat(90)), {
    minLength: 1,
    maxLength: 400,
    size: "max",
  });
  fc.assert(
    fc.property(texts, fc.integer({ min: 300, max: 900 }), (parts, size) => {
      const pages = paginate({ blocks: [parts.join("")], footer: "end" }, RUN, size);
      expect(pages.filter((page) => Buffer.byteLength(page) > size || /\p{Surrogate}/u.test(page))).toEqual(
        [],
      );
      expect(pages.map((page) => page.replace(/\n\n(\[Chunk .*\]\n)?end$/, "")).join("")).toBe(
        parts.join(""),
      );
    }),
    { seed: 20261225, numRuns: 200 },
  );
});

test("a block that must stay whole starts a new page, and each page names the next", () => {
  const blocks = ["a".repeat(200), "b".repeat(400)];
  expect(
    paginate({ blocks, keepWhole: 400, heading: (page, pages) => `${page}/${pages}` }, RUN, 500),
  ).toEqual([
    `1/2\n\n${blocks[0]}\n\n[Chunk 1 of 2. Next: fetch-chunk cacheKey="01234567" chunkIndex=2]`,
    `2/2\n\n${blocks[1]}\n\n[Chunk 2 of 2. That is all.]`,
  ]);
});
