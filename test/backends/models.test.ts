import { expect, test } from "vitest";
import { lighterModel, resolveModel } from "../../src/backends/models.ts";
import { errorOf } from "../support/machine.ts";

const LISTS = {
  agy: [
    "gemini-4-argon-low",
    "gemini-4-neon-low",
    "gemini-4-neon-high",
    "gemini-4-hydrogen-medium",
    "gemini-4-hydrogen-high",
    "claude-opus-5-5-high",
  ],
  gemini: [
    "auto",
    "gemini-2.5-pro",
    "gemini-3.1-pro-preview-customtools",
    "gemini-3-flash-preview",
    "gemini-3.8-flash",
  ],
};

test.each([
  ["agy", "gemini-4-argon-low"],
  ["gemini", "gemini-3-flash-preview"],
  ["gemini", "auto"],
  ["gemini", "gemini-4-hydrogen"],
  ["api", "gemini-3.1-pro-preview"],
  ["api", "gemini-pro-latest"],
  ["api", "gemini-4-neon-high"],
  ["api", "gemini-9-unheard-of"],
  ["api", "gemini-2.5-flash-image"],
  ["agent", "pro"],
])("%s takes %s as it is", (backend, asked) => {
  expect(resolveModel(asked, backend, LISTS[backend])).toEqual({ model: asked });
});

test.each([
  ["agy", "pro", "gemini-4-neon-high"],
  ["agy", " Flash ", "gemini-4-hydrogen-high"],
  ["agy", "flash-lite", "gemini-4-hydrogen-high"],
  ["agy", "gemini-4-argon", "gemini-4-argon-low"],
  ["agy", "gemini-2.5-pro", "gemini-4-neon-high"],
  ["agy", "gemini-3.1-pro-preview", "gemini-4-neon-high"],
  ["gemini", "gemini-3.1-pro-preview", "gemini-3.1-pro-preview-customtools"],
  ["gemini", "gemini-2.5-flash", "flash"],
  ["gemini", "gemini-2.5-pro", "pro"],
  ["gemini", "pro", "pro"],
  ["gemini", "gemini-4-neon-high", "gemini-4-neon"],
  ["gemini", "gemini-3.8-flash-high", "gemini-3.8-flash"],
  ["api", "pro", "gemini-pro-latest"],
  ["api", "flash", "gemini-flash-latest"],
  ["api", "models/gemini-2.5-pro-preview-05-06", "gemini-pro-latest"],
  ["api", "gemini-2.5-flash-lite", "gemini-flash-lite-latest"],
])("%s resolves %s to %s, with a notice", (backend, asked, model) => {
  expect(resolveModel(asked, backend, LISTS[backend])).toEqual({
    model,
    notice: expect.stringContaining(model),
  });
});

test.each([
  ["pro-low", "gemini-pro-latest-low"],
  ["gemini-3.1-pro-high", "gemini-pro-latest-high"],
])("api keeps the thinking level of %s", (asked, model) => {
  expect(resolveModel(asked, "api", undefined).model).toBe(model);
});

test("gives a class a real name on an agy that cannot list its models", () => {
  expect(resolveModel("pro", "agy", undefined).model).toBe("gemini-4-neon");
});

test("finds the class of a listed model that is newer than the table", () => {
  const listed = ["gemini-9-flash-lite-high", "gemini-9-flash-high"];
  expect(resolveModel("flash", "agy", listed).model).toBe("gemini-9-flash-high");
});

test.each([
  ["gemini-4-hydrogn", "gemini-4-hydrogen-"],
  ["gemini-4-argon-xhigh", "gemini-4-argon-low"],
  ["claude-opus", "claude-opus-5-5-high"],
])("refuses %s with the nearest names", async (asked, nearest) => {
  const error = await errorOf(() => resolveModel(asked, "agy", LISTS.agy));
  expect(error).toMatchObject({ code: "unknown_model", remedy: expect.stringContaining(`are ${nearest}`) });
});

test("refuses a name that is far too long, without repeating it", async () => {
  const error = await errorOf(() => resolveModel("-01".repeat(100_000), "api", undefined));
  expect(error.message.length).toBeLessThan(500);
});

test.each([
  ["agy", undefined, undefined],
  ["agy", "gemini-4-neon-low", "gemini-4-hydrogen-high"],
  ["agy", "gemini-4-hydrogen-high", undefined],
  ["agy", "claude-opus-5-5-high", undefined],
  ["gemini", undefined, "flash"],
  ["gemini", "gemini-3.1-pro-preview-customtools", "flash"],
  ["gemini", "flash", undefined],
  ["api", "gemini-pro-latest", "gemini-flash-latest"],
  ["api", undefined, undefined],
  ["agent", "pro", undefined],
])("on %s, %s falls back to %s", (backend, model, lighter) => {
  expect(lighterModel(model, backend, LISTS[backend])).toBe(lighter);
});
