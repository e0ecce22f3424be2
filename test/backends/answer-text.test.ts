import fc from "fast-check";
import { expect, test } from "vitest";
import { AnswerText } from "../../src/backends/answer-text.ts";

test("keeps and passes on the start of an answer, in whole characters, wherever the limit falls", () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom("a", "世", "🙂") }));
  const property = fc.property(pieces, fc.nat(40), (said, maxChars) => {
    let shown = "";
    const answer = new AnswerText(({ delta }) => {
      shown += delta;
    }, maxChars);
    for (const piece of said) answer.add(piece);
    const whole = said.join("");
    const start = [...whole]
      .filter((_, at, all) => all.slice(0, at + 1).join("").length <= maxChars)
      .join("");
    expect([answer.text, shown, answer.isFull]).toEqual([start, start, whole.length > maxChars]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
