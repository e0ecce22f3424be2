import { expect, test } from "vitest";
import { connect } from "../support/in-process.ts";
import { repository } from "../tasks/review/repository.ts";

test.each([
  ["review", {}],
  ["ask-gemini", { prompt: "@src why?" }],
])("a dry run of %s gives a summary, and none of the files' text", async (tool, args) => {
  const changed = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`src/${at}.ts`, "TEXT\n"]));
  const { host, requests } = await repository({ changed });
  const { text, isError } = await (await connect(host)).call(tool, { ...args, dryRun: true });
  expect(text).toMatch(/^Nothing was sent\..* 100 files.*src\/0\.ts.*1 part .* tokens.*\$/s);
  expect(text).not.toContain("TEXT");
  expect(text.length).toBeLessThan(500);
  expect([isError, requests]).toEqual([false, []]);
});
