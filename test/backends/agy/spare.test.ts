import { appendFileSync, existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { writeFiles } from "../../support/machine.ts";
import { watchTimers } from "../../support/timers.ts";
import { editing, NO_SANDBOX, withAgy } from "./set-up.ts";

const recall = ({ history, text }) => [...history, text].join(" then ");

/** A backend that has answered once, and the spare that it then started. */
async function warm(options = {}) {
  const made = await withAgy(recall, { keepWarm: true, ...options });
  const first = await made.ask("one");
  await expect.poll(() => made.agy.runs).toHaveLength(2);
  return { ...made, first, spare: made.agy.runs[1] };
}

describe("a spare process", () => {
  it("answers the next question in a conversation of its own, and is replaced", async () => {
    const { ask, agy, spare } = await warm();
    expect((await ask("two")).text).toBe("two");
    expect(spare.messages).toEqual(["two"]);
    await expect.poll(() => agy.runs).toHaveLength(3);
  });

  it("is one however many calls ran", async () => {
    const { ask, agy, backend } = await warm();
    const replies = await Promise.all([..."abc"].map((text) => ask(text)));
    expect(replies.map(({ text }) => text)).toEqual([..."abc"]);
    await expect.poll(() => agy.runs.filter(({ gone }) => !gone.aborted)).toHaveLength(1);
    await backend.close();
    await expect.poll(() => agy.runs.filter(({ gone }) => !gone.aborted)).toEqual([]);
    expect(agy.runs.map(({ cwd }) => cwd).filter(existsSync)).toEqual([]);
  });

  it("is left waiting by a follow-up and by an edit", async () => {
    const { ask, host, first, spare } = await warm();
    expect((await ask("two", { conversation: first.conversation })).text).toBe("one then two");
    await ask("edit", { access: editing(host).access });
    await ask("three");
    expect(spare.messages).toEqual(["three"]);
  });

  it.each([
    ["model", () => ({ model: "gemini-4-argon-high" })],
    ["binary", ({ agy }) => appendFileSync(agy.path, "\n")],
    ["settings", ({ host }) => writeFiles(host.home, { ".gemini/antigravity-cli/settings.json": "{}" })],
  ])("is ended unused when the %s changed", async (_, change) => {
    const made = await warm();
    expect((await made.ask("two", change(made))).text).toBe("two");
    await expect.poll(() => made.spare.gone.aborted).toBe(true);
    expect(made.spare.messages).toEqual([]);
  });

  it("that died is replaced without the caller noticing", async () => {
    const { ask, spare, events } = await warm();
    process.kill(spare.pid, "SIGKILL");
    await expect.poll(() => spare.gone.aborted).toBe(true);
    events.length = 0;
    const reply = await ask("two");
    expect(reply).toMatchObject({ text: "two", notices: [] });
    expect(events.filter(({ type }) => type === "conversation")).toEqual([
      { type: "conversation", id: reply.conversation },
    ]);
  });

  it("expires when idle", async () => {
    const idleMs = 777_000;
    const runOut = watchTimers(idleMs);
    const { spare } = await warm({ waits: { idleMs } });
    expect(spare.gone.aborted).toBe(false);
    await runOut();
    await expect.poll(() => spare.gone.aborted).toBe(true);
  });

  it.each([
    { keepWarm: false },
    { keepWarm: true, version: "1.1.12" },
    { keepWarm: true, signIn: "google" },
    { keepWarm: true, version: "1.2.0", platform: NO_SANDBOX },
    { keepWarm: true, mute: "always" },
  ])("is not kept with %o", async (options) => {
    const { ask, agy } = await withAgy(recall, options);
    await ask("one");
    await ask("two", { model: "gemini-4-argon-high" });
    expect(agy.runs.map(({ messages }) => messages)).toEqual([["one"], ["two"]]);
  });
});
