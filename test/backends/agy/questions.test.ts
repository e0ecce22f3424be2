import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MAX_ANSWER_CHARS } from "../../../src/core/limits.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { contentsOf, errorOf } from "../../support/machine.ts";
import { call, turnOf, withAgy } from "./set-up.ts";

const echo = ({ text }) => text;

describe("a question", () => {
  it("is answered, streamed and counted", async () => {
    const { ask, events } = await withAgy(async function* () {
      yield* ["Hello,\n", "world"];
    });
    const reply = await ask("Hi", { model: "gemini-4-argon-high" });
    expect(reply).toMatchObject({
      text: "Hello,\nworld",
      partial: undefined,
      model: "gemini-4-argon-high",
      usage: { input: 100, output: 10, cached: 20 },
      agentStatus: "completed",
      notices: [],
    });
    expect(events[0]).toEqual({ type: "conversation", id: reply.conversation });
    expect(events.map(({ delta }) => delta ?? "").join("")).toBe(reply.text);
  });

  it.each(["1.0.4", "1.0.5", "1.1.12", "1.5.19"])(
    "reaches agy %s whole, and never in argv",
    async (version) => {
      const { ask, agy } = await withAgy(echo, { version });
      for (const prompt of ["--help me, 世界 $(id) 'x'", "/usage"])
        expect((await ask(prompt)).text).toBe(prompt);
      expect(agy.runs.flatMap(({ argv }) => argv).join(" ")).not.toMatch(/help me|usage/);
    },
  );

  it("runs in a private folder that is then removed, with no stranger's keys and no updates", async () => {
    let listing;
    const { ask, agy, host } = await withAgy(
      () => {
        listing = readdirSync(agy.runs[0].cwd);
        return "Done";
      },
      { env: { OPENAI_API_KEY: "theirs" } },
    );
    await ask("Hi", { access: { kind: "read", folder: host.cwd } });
    const [{ cwd, env, argv }] = agy.runs;
    expect(listing).toEqual([]);
    expect(existsSync(cwd)).toBe(false);
    expect(argv.join(" ")).not.toContain(host.cwd);
    expect(env).toMatchObject({ AGY_CLI_DISABLE_AUTO_UPDATE: "true", GRAVLOCK_NESTED: "1" });
    expect(env).not.toHaveProperty("OPENAI_API_KEY");
  });

  it("cannot read, write or run anything", async () => {
    const { ask, agy, host } = await withAgy((request) =>
      inOrder(
        call("read_file", { Path: join(host.cwd, "app.txt") }),
        call("write_file", { Path: join(host.cwd, "app.txt"), Content: "two" }),
        call("run_command", { CommandLine: `echo x > ${join(host.cwd, "new.txt")}` }),
        "I could not.",
      )(request),
    );
    expect((await ask("Try")).text).toBe("I could not.");
    expect(agy.requests.at(-1).results.map(({ isError }) => isError)).toEqual([true, true, true]);
    expect(contentsOf(host.cwd)).toEqual({ "app.txt": "one\n" });
  });

  it("keeps characters that are split between writes", async () => {
    const { ask } = await withAgy(echo, { chunkBytes: 7 });
    const text = "漢字🙂".repeat(300);
    expect((await ask(text)).text).toBe(text);
  });

  it("runs beside others, also another server's, and gets its own answer", async () => {
    let release;
    const together = new Promise((resolve) => {
      release = resolve;
    });
    const { backend, another, agy } = await withAgy(async ({ text }) => {
      if (agy.requests.length === 4) release();
      await together;
      return text;
    });
    const servers = [backend, another()];
    const replies = await Promise.all([..."abcd"].map((text, at) => servers[at % 2].run(turnOf(text))));
    expect(replies.map(({ text }) => text)).toEqual([..."abcd"]);
  });

  it.each([
    ["as one event", {}],
    ["as plain text", { ignoresFormat: true }],
  ])("marks a 50 MB answer %s as partial at the limit", async (_, faults) => {
    const { ask } = await withAgy(() => "x".repeat(50_000_000), { records: [], ...faults });
    const { text, partial } = await ask("Go on");
    expect(text.length).toBe(MAX_ANSWER_CHARS);
    expect(partial).toContain("16,000,000 characters");
  });

  it("derives agy's time limit from the deadline, unless the user set one", async () => {
    const [derived, set] = await Promise.all([
      withAgy(echo),
      withAgy(echo, { env: { AGY_PRINT_TIMEOUT: "30m" } }),
    ]);
    await Promise.all([derived.ask("Hi"), set.ask("Hi")]);
    expect(derived.agy.runs[0].argv).toContain("--print-timeout=2640s");
    expect(set.agy.runs[0].argv).toContain("--print-timeout=30m");
  });
});

describe("a prompt over agy's message limit", () => {
  it.each([
    ["lines", "a line of source\n".repeat(41_000)],
    ["one line of wide characters", `a${"🙂".repeat(100_000)}`],
  ])("arrives whole in parts: %s", async (_, text) => {
    const { ask, agy, events } = await withAgy(() => "Read it.");
    const reply = await ask(text);
    const { messages } = agy.runs[0];
    expect(agy.requests.map((request) => request.text === text)).toEqual([true]);
    expect(Math.max(...messages.map((message) => Buffer.byteLength(message)))).toBeLessThanOrEqual(190_000);
    expect(reply).toMatchObject({ text: "Read it.", usage: { output: 10 * messages.length } });
    expect(events.filter(({ type }) => type === "text")).toEqual([{ type: "text", delta: "Read it." }]);
  });

  it("stops at a part that fails, and offers no acknowledgement as an answer", async () => {
    const ending = { result: { status: "ERROR", error: "Individual quota reached." } };
    const { ask, agy } = await withAgy(echo, { ending });
    expect(await errorOf(ask("x".repeat(400_000)))).toMatchObject({
      code: "quota_exhausted",
      partialText: undefined,
    });
    expect(agy.runs.map(({ messages }) => messages.length)).toEqual([1]);
  });

  it.each([
    ["1.5.19", 700_000],
    ["1.1.12", 190_000],
  ])("is refused past the total of agy %s, before anything is sent", async (version, most) => {
    const { ask, agy, backend } = await withAgy(echo, { version });
    expect((await backend.capabilities()).maxTextBytes).toBe(most);
    expect((await errorOf(ask("x".repeat(most + 1)))).code).toBe("too_large");
    expect(agy.runs).toEqual([]);
  });
});
