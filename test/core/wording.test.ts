import { expect, test } from "vitest";
import { z } from "zod";
import { describeIssues } from "../../src/core/wording.ts";

const number = z.number("not a number");

test.each([
  ["the whole value", number, "x", "not a number"],
  [
    "each field",
    z.object({ a: z.array(number), b: number }),
    { a: ["x"] },
    "a.0: not a number; b: not a number",
  ],
  ["what is wrong with a key", z.record(z.string().min(2, "too short"), number), { a: 1 }, "a: too short"],
  [
    "how many it leaves out",
    z.array(number),
    Array(25).fill("x"),
    expect.stringMatching(/; 9: not a number; and 15 more$/),
  ],
])("a schema's refusal names %s", (_, schema, value, words) => {
  expect(describeIssues(schema.safeParse(value).error)).toEqual(words);
});
