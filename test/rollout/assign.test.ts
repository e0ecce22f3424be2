import { expect, test } from "vitest";
import { drawCohort } from "../../src/rollout/assign.ts";

const keys = Array.from({ length: 10_000 }, (_, n) => `run-${n}`);
const share = (trial) =>
  keys.filter((key) => drawCohort({ trial: { candidate: "api:x", ...trial } }, key) === "candidate").length /
  100;

test.each([0, 5, 50, 100])("a canary of %i%% serves about that share", (percent) => {
  expect(Math.abs(share({ phase: "canary", percent }) - percent)).toBeLessThanOrEqual(
    percent % 100 === 0 ? 0 : 1,
  );
});

test("a shadow serves none", () => {
  expect(share({ phase: "shadow", percent: 100 })).toBe(0);
});
