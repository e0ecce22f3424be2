import { describe, expect, test } from "vitest";
import { GravlockError } from "../../../src/core/errors.ts";
import { MAX_ANSWER_CHARS } from "../../../src/core/limits.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { errorOf } from "../../support/machine.ts";
import { accessWith, connect, stalls } from "./harness.ts";

const view = { call: { name: "local_view_file", args: { AbsolutePath: 'src/"é😀" and a long name.ts' } } };

describe.each(["api", "agent"])("%s", (backend) => {
  test("sends the text and an image byte for byte, and streams the answer", async () => {
    const text = 'a\r\n\t"😀" @x \u2028';
    const bytes = Buffer.of(0, 255, 7);
    const { run, google, events } = await connect(
      async function* () {
        yield* ["Be", "cause 😀"];
      },
      { backend },
    );
    const reply = await run({ text, media: [{ path: "a.png", mimeType: "image/png", bytes }] });
    expect(google.requests).toMatchObject([{ text, media: [{ mimeType: "image/png", bytes }] }]);
    const model = backend === "api" ? "gemini-4-hydrogen" : "antigravity-preview-09-2026";
    expect(reply).toMatchObject({ text: "Because 😀", partial: undefined, agentStatus: "completed", model });
    expect(reply.notices).toEqual([]);
    expect(events.filter(({ type }) => type !== "status")).toEqual([
      { type: "conversation", id: reply.conversation },
      { type: "text", delta: "Be" },
      { type: "text", delta: "cause 😀" },
    ]);
  });

  test("goes on past the output cap, which does not count as a turn", async () => {
    const { run, creates, shown } = await connect("0123456789", {
      backend,
      outputCap: 4,
      config: { maxTurns: 1 },
    });
    expect(await run()).toMatchObject({ text: "0123456789", partial: undefined });
    expect(creates().map((body) => "input" in body)).toEqual([true, false, false]);
    expect(shown()).toBe("0123456789");
  });

  test("marks an answer as partial when the tokens run out between continuations", async () => {
    const { run } = await connect("0123456789", { backend, outputCap: 4, config: { maxTokens: 3 } });
    expect(await run()).toMatchObject({ text: "0123", partial: expect.stringContaining("maxTokens") });
  });

  test.each([undefined, 60_000_000])(
    "cuts a 50 MB answer at the limit (output cap %s)",
    async (outputCap) => {
      const { run } = await connect("x".repeat(50_000_000), { backend, outputCap, charsPerToken: 100 });
      const reply = await run();
      expect(reply.text.length).toBe(MAX_ANSWER_CHARS);
      expect(reply.partial).toBe("The answer was cut at 16,000,000 characters.");
    },
  );

  test.each(["incomplete", "budget_exceeded", "idle"])(
    "marks the status %s as partial",
    async (finalStatus) => {
      const { run } = await connect("Half", { backend, finalStatus });
      expect(await run()).toMatchObject({
        text: "Half",
        partial: expect.any(String),
        agentStatus: finalStatus,
      });
    },
  );

  test.each(["failed", "cancelled"])("rejects the status %s, keeping the text", async (finalStatus) => {
    const { run } = await connect("Half", { backend, finalStatus });
    expect(await errorOf(run())).toMatchObject({ code: "backend_failed", partialText: "Half" });
  });

  test("rejects an empty answer, except where the work is the answer", async () => {
    const { run } = await connect(" \n", { backend });
    expect((await errorOf(run())).code).toBe("empty_answer");
    expect((await run(accessWith("edit"))).agentStatus).toBe("completed");
  });

  test.each([
    ["quota", "quota_exhausted"],
    ["capacity", "over_capacity"],
    ["bad-key", "signed_out"],
    ["unknown-model", "unknown_model"],
  ])("gives %s its code, before the answer and during it", async (fail, code) => {
    const { run } = await connect(({ text }) => ({ say: text === "late" ? "So" : "", fail }), { backend });
    expect(await errorOf(run())).toMatchObject({ code, partialText: undefined });
    expect(await errorOf(run({ text: "late" }))).toMatchObject({ code, partialText: "So" });
  });

  test("rejects a stream that ends early, with its text, and does not ask again", async () => {
    const { run, creates } = await connect({ say: "So far", fail: "broken-stream" }, { backend });
    expect((await errorOf(run())).partialText).toBe("So far");
    expect(creates()).toHaveLength(1);
  });

  test("continues a conversation, and says when Google no longer has it", async () => {
    const { run, google } = await connect(({ history }) => `After ${history.length}`, { backend });
    const { conversation } = await run({ text: "First" });
    expect((await run({ conversation })).text).toBe("After 1");
    google.interactions.clear();
    expect((await errorOf(run({ conversation }))).code).toBe("unknown_session");
  });

  test("goes on from the last finished turn, and says what the model does not know of", async () => {
    const model = ({ text, history }) => (text === "Long" ? "0123456789".repeat(100) : `After ${history}`);
    const { run, google } = await connect(model, { backend, outputCap: 400, config: { maxTokens: 100 } });
    const { conversation } = await run({ text: "First" });
    const cut = await run({ text: "Long", conversation });
    expect(cut).toMatchObject({
      conversation: undefined,
      notices: [expect.stringContaining("unfinished turn")],
    });
    // As in a session whose run died, or which an earlier version stored.
    const notices = [expect.stringContaining("never finished")];
    expect(await run({ conversation: cut.interaction })).toMatchObject({ text: "After First", notices });
    const cutFirst = await run({ text: "Long" });
    expect(await run({ conversation: cutFirst.interaction })).toMatchObject({ text: "After ", notices });
    expect(google.requests).toHaveLength(5);
  });

  test.each([
    [0, "limit_reached"],
    [0.99, undefined],
  ])("counts only uncached tokens toward maxTokens, when %d are cached", async (cachedShare, code) => {
    const { run } = await connect(inOrder(view, view, "Done"), {
      backend,
      cachedShare,
      config: { maxTokens: 500 },
    });
    expect((await run({ text: "x".repeat(4000), ...accessWith() }).catch((error) => error)).code).toBe(code);
  });

  test("runs prefixed functions, drops the narration and sums the usage", async () => {
    const { access, handled, observed } = accessWith();
    const model = inOrder({ say: "Let me look.", ...view }, ({ results }) => results[0].output);
    const { run, google, events, shown } = await connect(model, { backend });
    const reply = await run({ access });
    expect(handled).toEqual([{ id: expect.any(String), name: "view_file", args: view.call.args }]);
    expect(observed).toEqual([]);
    expect(google.requests[1].tools).toContain("local_view_file");
    expect([reply.text, shown()]).toEqual(['{"content":"forty-two"}', '{"content":"forty-two"}']);
    expect(events).toContainEqual({ type: "status", message: "Calling view_file" });
    const [first, second] = [...google.interactions.values()].map((each) => each.toJSON().usage);
    expect(reply.usage.input).toBe(first.total_input_tokens + second.total_input_tokens);
    expect(reply.usage.input + reply.usage.output).toBe(first.total_tokens + second.total_tokens);
  });

  test("hands a function that was never declared to the toolbox, and its refusal to the model", async () => {
    const { access, handled } = accessWith();
    const { run, google } = await connect(inOrder({ call: { name: "launch", args: {} } }, "Sorry"), {
      backend,
    });
    await run({ access });
    expect(handled).toMatchObject([{ name: "launch" }]);
    expect(google.requests[1].results).toMatchObject([{ name: "launch", isError: true }]);
  });

  test("refuses a call when no functions were offered, and says so", async () => {
    const { run } = await connect(inOrder(view, "Sorry"), { backend });
    expect((await run()).notices).toEqual([expect.stringContaining("view_file")]);
  });

  test.each([
    [{ maxTurns: 3 }, 3, "maxTurns"],
    [{ maxTokens: 1 }, 1, "maxTokens"],
  ])("stops a model that keeps calling at %o", async (config, requests, setting) => {
    const { run, creates } = await connect(view, { backend, config });
    const error = await errorOf(run(accessWith()));
    expect(error).toMatchObject({ code: "limit_reached", remedy: expect.stringContaining(setting) });
    expect(creates()).toHaveLength(requests);
  });

  test("ends the model's work on abort, with the signal's reason and the text so far", async () => {
    const { run, google, shown } = await connect(stalls("So far"), { backend });
    const stop = new AbortController();
    const failed = errorOf(run({ signal: stop.signal }));
    await expect.poll(shown).toBe("So far");
    stop.abort(new GravlockError("timeout", "Too slow.", "Wait longer."));
    expect(await failed).toMatchObject({ code: "timeout", partialText: "So far" });
    await expect.poll(() => google.requests[0].signal.aborted).toBe(true);
    expect(google.environments.size).toBe(0);
  });

  test("sends nothing once it is aborted", async () => {
    const { run, google } = await connect("No", { backend });
    expect((await errorOf(run({ signal: AbortSignal.abort() }))).code).toBe("cancelled");
    expect(google.received).toEqual([]);
  });

  test("ends running turns when it is closed", async () => {
    const session = await connect(stalls("So far"), { backend });
    const failed = errorOf(session.run());
    await expect.poll(session.shown).toBe("So far");
    await session.backend.close();
    expect(session.google.environments.size).toBe(0);
    expect((await failed).code).toBe("cancelled");
  });

  test.each([undefined, "two\nlines", "“quoted”"])("says how to get a key when it is %j", async (key) => {
    const session = await connect("No", { backend, env: { GEMINI_API_KEY: key } });
    const { problem } = await session.backend.inspect();
    expect(problem).toMatchObject({ code: "signed_out", remedy: expect.stringContaining("GEMINI_API_KEY") });
    expect(await errorOf(session.backend.capabilities())).toBe(problem);
    expect(await errorOf(session.run())).toBe(problem);
    expect(session.google.received).toEqual([]);
  });
});
