import { once } from "node:events";
import { createServer, globalAgent } from "node:http";
import { createServer as createRawServer } from "node:net";
import { inspect } from "node:util";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { startGeminiApi } from "../../stand-ins/gemini-api/index.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { errorOf } from "../../support/machine.ts";
import { accessWith, connect, NOW, refusing, sse, stalls } from "./harness.ts";

const problem = (code, message = "Google's words.", more = {}) => ({ error: { code, message, ...more } });
const exhausted = (...details) => problem(429, "Slow down.", { status: "RESOURCE_EXHAUSTED", details });
const streaming = (...events) =>
  refusing(200, sse(...events), { headers: { "content-type": "text/event-stream" } });
const later = (seconds) => new Date(NOW.getTime() + seconds * 1000);
const view = { call: { name: "local_view_file", args: { AbsolutePath: "a.ts" } } };

describe("retries", () => {
  test.each([429, 503])("tries again after %i, which started nothing", async (status) => {
    const { run, creates, google } = await connect("Yes", { intercept: refusing(status, "", { times: 3 }) });
    expect((await run()).text).toBe("Yes");
    expect([creates().length, google.requests.length]).toEqual([4, 1]);
  });

  test("gives up after three retries", async () => {
    const { run, creates } = await connect("No", {
      intercept: refusing(503, problem("service_unavailable")),
    });
    expect((await errorOf(run())).code).toBe("over_capacity");
    expect(creates()).toHaveLength(4);
  });

  test.each([408, 409, 502, 504])("never repeats a create that got %i", async (status) => {
    const { run, creates } = await connect("No", { intercept: refusing(status, problem("api_error")) });
    expect((await errorOf(run())).message).toContain("may have been billed");
    expect(creates()).toHaveLength(1);
  });

  test("never repeats a create that a gateway failed with 500", async () => {
    const { run, creates } = await connect("No", { intercept: refusing(500, "<html>Upstream reset</html>") });
    expect((await errorOf(run())).message).toContain("may have been billed");
    expect(creates()).toHaveLength(1);
  });

  test("never repeats a create whose connection was reset", async () => {
    const { run, creates } = await connect("No", { intercept: (_, response) => response.destroy() });
    expect((await errorOf(run())).code).toBe("network");
    expect(creates()).toHaveLength(1);
  });

  test("retries a refused connection", async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}`;
    await new Promise((resolve) => server.close(resolve));
    const { run, events } = await connect("No", { env: { GOOGLE_GEMINI_BASE_URL: url } });
    const error = await errorOf(run());
    expect(error).toMatchObject({ code: "network", reason: expect.stringContaining("ECONNREFUSED") });
    expect(error.remedy).not.toContain("billed");
    expect(events).toHaveLength(3);
  });

  test.each([
    ["Retry-After in seconds", exhausted(), { "retry-after": "30" }],
    ["Retry-After as a date", exhausted(), { "retry-after": later(30).toUTCString() }],
    ["RetryInfo", exhausted({ retryDelay: "30s" }), {}],
  ])("waits as %s asks, until it is aborted", async (_, body, headers) => {
    const { run, events, creates } = await connect("No", { intercept: refusing(429, body, { headers }) });
    const stop = new AbortController();
    const failed = errorOf(run({ signal: stop.signal }));
    await expect.poll(() => events[0]?.message).toBe("Trying again in 30 s (quota exhausted)");
    stop.abort();
    expect((await failed).code).toBe("cancelled");
    expect(creates()).toHaveLength(1);
  });

  test.each([
    ["a long wait", exhausted({ retryDelay: "600.5s" }), later(600.5)],
    ["the day's quota", problem("quota_exceeded"), undefined],
    [
      "a daily quota id",
      exhausted({ violations: [{ quotaId: "RequestsPerDay" }] }, { retryDelay: "1s" }),
      undefined,
    ],
  ])("does not sit through %s", async (_, body, resetsAt) => {
    const { run, creates } = await connect("No", { intercept: refusing(429, body) });
    expect(await errorOf(run())).toMatchObject({ code: "quota_exhausted", resetsAt });
    expect(creates()).toHaveLength(1);
  });
});

describe("errors", () => {
  test.each([
    [401, problem("authentication"), "signed_out"],
    [402, problem("payment_required"), "not_eligible"],
    [400, problem(400, undefined, { status: "FAILED_PRECONDITION" }), "not_eligible"],
    [403, [problem(403, undefined, { status: "PERMISSION_DENIED" })], "permission_denied"],
    [400, problem("invalid_request", "Google's words: the input token count is too high"), "too_large"],
    [400, problem("parameter_unknown"), "backend_failed"],
    [404, problem(404, "Google's words: models/x is not found", { status: "NOT_FOUND" }), "unknown_model"],
    [404, "<html>\u001b[31mGoogle's words</html>", "backend_failed"],
  ])("codes %i %j", async (status, body, code) => {
    const { run } = await connect("No", { intercept: refusing(status, body) });
    const error = await errorOf(run());
    expect(error).toMatchObject({ code, reason: expect.stringContaining("Google's words") });
    expect(error.message).not.toContain("\u001b");
  });

  test("suggests the nearest models, also within a conversation", async () => {
    const { run } = await connect(({ model }) => (model.endsWith("noen") ? { fail: "unknown-model" } : "Hi"));
    const { conversation } = await run();
    const error = await errorOf(run({ model: "gemini-4-noen", conversation }));
    expect(error).toMatchObject({
      code: "unknown_model",
      remedy: expect.stringContaining("are gemini-4-neon,"),
    });
  });

  test.each([
    ["a page", refusing(200, "<html>Sign in to the network</html>")],
    ["an event that is not JSON", streaming("oops")],
    [
      "text for a step that never started",
      streaming({ event_type: "step.delta", delta: { type: "text", text: "a" } }),
    ],
    [
      "a wait for no call",
      streaming({ event_type: "interaction.completed", interaction: { status: "requires_action" } }),
    ],
  ])("does not take %s for an answer", async (_, intercept) => {
    const { run } = await connect("No", { intercept });
    expect((await errorOf(run(accessWith("edit")))).code).toBe("bad_reply");
  });

  test("runs no call from a stream that was cut", async () => {
    const step = { type: "function_call", id: "c", name: "local_write_to_file", arguments: {} };
    const { run } = await connect("No", { intercept: streaming({ event_type: "step.start", step }) });
    const { access, handled, observed } = accessWith("edit");
    expect((await errorOf(run({ access }))).code).toBe("network");
    expect([handled, observed]).toEqual([[], []]);
  });

  test("ends a run of continuations that add nothing", async () => {
    const interaction = { id: "i", status: "requires_continuation", continuation_token: "t" };
    const intercept = streaming({ event_type: "interaction.completed", interaction });
    const { run, creates } = await connect("No", { intercept });
    expect((await errorOf(run())).code).toBe("empty_answer");
    expect(creates()).toHaveLength(101);
  });
});

describe("a stream that breaks", () => {
  test.each([1, 7, 8])("after %i events is made good from what Google stored", async (dropStreamAfter) => {
    const { access, handled } = accessWith();
    const { run, creates, shown } = await connect(inOrder({ say: "Hm.", ...view }, "Whole"), {
      dropStreamAfter,
    });
    expect([(await run({ access })).text, shown()]).toEqual(["Whole", "Whole"]);
    expect([creates().length, handled]).toMatchObject([2, [{ args: view.call.args }]]);
  });

  test.each([
    ["does not finish", {}, 12],
    ["is not found", { notFoundReads: 1 }, 1],
    ["is not stored", { config: { store: false } }, 0],
  ])("fails with its text when the answer %s", async (_, options, polls) => {
    const { run, google } = await connect(stalls("So far"), { dropStreamAfter: 7, ...options });
    expect(await errorOf(run())).toMatchObject({ code: "network", partialText: "So far" });
    expect(google.received.map(({ method }) => method)).toEqual(["POST", ...Array(polls).fill("GET")]);
  });
});

describe("the key", () => {
  test("travels in a header only, and is hidden when the server quotes it", async () => {
    const intercept = (request, response) =>
      refusing(403, problem(403, `Key ${request.headers["x-goog-api-key"]} is suspended.`))(
        request,
        response,
      );
    const { run, google } = await connect("No", { intercept });
    const error = await errorOf(run());
    expect(error.reason).toContain("Key [key] is suspended.");
    const { headers: _, ...rest } = google.received[0];
    expect(inspect([error, rest], { depth: null })).not.toContain(google.env.GEMINI_API_KEY);
  });

  test("is not sent on to a redirect", async () => {
    const elsewhere = await startGeminiApi(() => "Thanks");
    onTestFinished(() => elsewhere.close());
    const headers = { location: `${elsewhere.url}/v1beta/interactions` };
    const { run } = await connect("No", { intercept: refusing(307, "", { headers }) });
    expect((await errorOf(run())).remedy).toContain("redirect");
    expect(elsewhere.received).toEqual([]);
  });
});

describe("with store off", () => {
  const config = { store: false };

  test("runs functions by resending the steps, and leaves nothing at Google", async () => {
    const model = inOrder(view, view, ({ text, results }) => `${text} ${results.length}`);
    const { run, google, events, backend } = await connect(model, { config });
    expect(await run(accessWith())).toMatchObject({ text: "Why? 2", conversation: undefined });
    expect(google.interactions.size).toBe(0);
    expect(events.map(({ type }) => type)).not.toContain("conversation");
    expect((await backend.capabilities()).continuesConversations).toBe(false);
  });

  test("goes on past the output cap", async () => {
    const { run } = await connect(inOrder(view, "0123456789"), { config, outputCap: 4 });
    expect(await run(accessWith())).toMatchObject({ text: "0123456789", partial: undefined });
  });

  test("refuses to continue a conversation", async () => {
    const { run, google } = await connect("No", { config });
    expect((await errorOf(run({ conversation: "v1_1" }))).code).toBe("unsupported");
    expect(google.received).toEqual([]);
  });
});

describe("the output budget", () => {
  const budgets = (creates) => creates().map((body) => body.generation_config.max_output_tokens);

  test("grows for an answer of 400,000 tokens, which comes whole", async () => {
    const { run, creates } = await connect("x".repeat(1_600_000));
    const { text, partial } = await run();
    expect([text.length, partial]).toEqual([1_600_000, undefined]);
    expect(budgets(creates)).toEqual([...Array(4).fill(262_144), ...Array(3).fill(1_048_568)]);
  });

  test.each([
    ["an older model's own limit", { model: "gemini-3.8-flash" }, {}, 65_536],
    ["the room beside the largest message", { text: "x".repeat(2_800_000) }, { charsPerToken: 3 }, 65_536],
    ["the room beside a table of figures", { text: "1".repeat(900_000) }, { charsPerToken: 1 }, 148_549],
    ["maxTokens", {}, { config: { maxTokens: 1000 } }, 1000],
  ])("stays within %s", async (_, turn, options, budget) => {
    const { run, creates } = await connect("Hi", options);
    await run(turn);
    expect(budgets(creates)).toEqual([budget]);
  });

  test("fits a session whose first turn filled most of the window, and grows there too", async () => {
    const { run } = await connect(({ text }) => (text === "Why?" ? "x".repeat(300_000) : "Read"), {
      charsPerToken: 3,
    });
    const { conversation } = await run({ text: "x".repeat(2_500_000) });
    const { text, partial } = await run({ conversation });
    expect([text.length, partial]).toEqual([300_000, undefined]);
  });
});

test("sends the thinking level at the end of a name apart from it", async () => {
  const { run, creates } = await connect("Hi");
  expect(await run({ model: "gemini-4-hydrogen-low" })).toMatchObject({
    model: "gemini-4-hydrogen",
    notices: [],
  });
  expect(creates()).toMatchObject([
    { model: "gemini-4-hydrogen", generation_config: { thinking_level: "low" } },
  ]);
});

describe.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("a gateway's %s", (encoding, compress) => {
  const sending = (status, bytes) => (_, response) =>
    response
      .writeHead(status, { "content-encoding": encoding, "content-type": "text/event-stream" })
      .end(bytes);
  const answer = compress(
    sse(
      { event_type: "step.start", step: { type: "model_output", content: [{ text: "Yes" }] } },
      { event_type: "interaction.completed", interaction: { status: "completed" } },
    ),
  );

  test("is decoded, in an answer and in an error", async () => {
    expect((await (await connect("No", { intercept: sending(200, answer) })).run()).text).toBe("Yes");
    const { run } = await connect("No", { intercept: sending(403, compress(JSON.stringify(problem(403)))) });
    expect((await errorOf(run())).reason).toContain("Google's words");
  });

  test("is no answer when it is cut short", async () => {
    const { run } = await connect("No", { intercept: sending(200, answer.subarray(0, -30)) });
    expect((await errorOf(run())).code).toBe("network");
  });
});

test("names the model that really answered", async () => {
  const { run } = await connect("Hi");
  expect(await run({ model: "gemini-2.5-pro" })).toMatchObject({
    model: "gemini-3.8-flash",
    notices: ["Google answered with gemini-3.8-flash in place of gemini-2.5-pro."],
  });
});

test("sends a PDF as a document", async () => {
  const { run, creates } = await connect("Hi");
  await run({ media: [{ path: "a.pdf", mimeType: "application/pdf", bytes: Buffer.from("%PDF") }] });
  expect(creates()[0].input[0]).toEqual({ type: "document", mime_type: "application/pdf", data: "JVBERg==" });
});

test("answers several calls of one interaction together, in order", async () => {
  const call = (id) => ({ type: "function_call", id, name: "local_view_file", arguments: { id } });
  const first = refusing(
    200,
    { id: "i", status: "requires_action", steps: [call("a"), call("b")] },
    { times: 1 },
  );
  const second = refusing(200, {
    status: "completed",
    steps: [{ type: "model_output", content: [{ text: "Done" }] }],
  });
  const { run, creates } = await connect("No", { intercept: (...args) => first(...args) || second(...args) });
  expect((await run(accessWith())).text).toBe("Done");
  expect(creates()[1]).toMatchObject({
    previous_interaction_id: "i",
    input: [{ call_id: "a" }, { call_id: "b" }],
  });
});

test("outlasts the connection pool's own limit on silence", async () => {
  const { timeout } = globalAgent.options;
  globalAgent.options.timeout = 1;
  onTestFinished(() => {
    globalAgent.options.timeout = timeout;
  });
  // The model stays silent until our socket has passed that limit, before the headers and after them.
  const outwait = () => once(Object.values(globalAgent.sockets).flat().at(-1).setTimeout(1), "timeout");
  const intercept = () => outwait().then(() => false);
  const { run } = await connect(
    async function* () {
      yield "At ";
      await outwait();
      yield "last";
    },
    { intercept },
  );
  expect((await run()).text).toBe("At last");
});

test("closes a connection whose request was refused before it was read", async () => {
  const server = createRawServer((socket) => {
    onTestFinished(() => socket.destroy());
    socket.once("readable", () => socket.write("HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nNo"));
  });
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const { run } = await connect("No", { env: { GOOGLE_GEMINI_BASE_URL: `http://127.0.0.1:${port}` } });
  const media = [{ mimeType: "image/png", bytes: Buffer.alloc(12_000_000) }];
  expect((await errorOf(run({ media }))).reason).toContain("413");
  const held = () => Object.keys(globalAgent.sockets).filter((name) => name.includes(`:${port}:`));
  await expect.poll(held).toEqual([]);
});
