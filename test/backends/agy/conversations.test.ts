import { describe, expect, it } from "vitest";
import { errorOf } from "../../support/machine.ts";
import { never, turnOf, withAgy } from "./set-up.ts";

const recall = ({ history, text }) => [...history, text].join(" then ");
const VERSIONS = ["1.0.4", "1.0.16", "1.1.12", "1.5.19"];

describe("a conversation", () => {
  it.each(VERSIONS)("goes on in another server on agy %s", async (version) => {
    const { ask, another } = await withAgy(recall, { version });
    const { conversation } = await ask("one");
    await ask("unrelated");
    expect(await another().run(turnOf("two", { conversation }))).toMatchObject({
      text: "one then two",
      conversation,
    });
  });

  it("counts each turn's tokens alone, or not at all where agy prints no steps", async () => {
    const { ask, agy } = await withAgy(recall);
    const { conversation } = await ask("one");
    expect((await ask("two", { conversation })).usage).toEqual({ input: 100, output: 10, cached: 20 });
    agy.options.mute = "in-json";
    expect((await ask("three", { conversation })).usage).toBeUndefined();
  });

  it.each(VERSIONS)("that agy %s does not have is an error", async (version) => {
    const { ask, events } = await withAgy(recall, { version });
    expect((await errorOf(ask("two", { conversation: "gone" }))).code).toBe("unknown_session");
    expect(events.filter(({ type }) => type === "conversation")).toEqual([]);
  });

  it("that agy does not have is ended without waiting for an answer", async () => {
    const { ask } = await withAgy(never);
    expect((await errorOf(ask("two", { conversation: "gone" }))).code).toBe("unknown_session");
  });

  it.each(["../other", "--continue", ""])("is not looked for under the id %j", async (conversation) => {
    const { ask, agy } = await withAgy(recall);
    expect((await errorOf(ask("Hi", { conversation }))).code).toBe("unknown_session");
    expect(agy.runs).toEqual([]);
  });

  it("keeps a good turn that repeats an earlier error, but not one that failed itself", async () => {
    const { ask, agy } = await withAgy(({ text }) =>
      text === "bad" ? { say: "Half", fail: "quota" } : text,
    );
    const { conversation } = await ask("one");
    expect((await errorOf(ask("bad", { conversation }))).code).toBe("quota_exhausted");
    agy.options.ending = { result: { status: "ERROR", error: "Individual quota reached." } };
    expect(await ask("good", { conversation })).toMatchObject({
      text: "good",
      notices: [expect.stringContaining("earlier error")],
    });
  });
});
