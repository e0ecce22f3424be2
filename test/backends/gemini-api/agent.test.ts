import { describe, expect, test } from "vitest";
import { inOrder } from "../../stand-ins/model.ts";
import { errorOf } from "../../support/machine.ts";
import { accessWith, connect, isCreate, refusing, sse, stalls } from "./harness.ts";

const agent = (model, options) => connect(model, { backend: "agent", ...options });
const write = (name) => ({ call: { name, args: { TargetFile: "/workspace/a.ts", CodeContent: "a" } } });
const shell = { call: { name: "code_execution", args: { code: "ls", language: "bash" } } };
const missing = { call: { name: "view_file", args: { AbsolutePath: "/nowhere" } } };
const polls = (google) => google.received.filter(({ method, query }) => method === "GET" && !query.stream);
const failing = (matches) => (request, response) => matches(request) && response.writeHead(500).end("Broken");

describe("following a run", () => {
  test.each([
    ["one stream", {}, false],
    ["a stream that keeps dropping", { dropStreamAfter: 3 }, false],
    ["a dropped stream with no event ids", { dropStreamAfter: 8, eventIds: false }, true],
    ["a run that is not found at first", { notFoundReads: 4 }, true],
    ["no stream at all", { intercept: failing(({ query }) => query.stream) }, true],
  ])("sees each call and each word once through %s", async (_, options, polled) => {
    const { access, handled, observed } = accessWith("edit");
    const model = inOrder({ say: "First.", ...shell }, missing, write("local_write_to_file"), shell, "Done.");
    const { run, google, creates, shown } = await agent(model, options);
    expect([(await run({ access })).text, shown()]).toEqual(["Done.", "Done."]);
    expect(observed).toMatchObject([
      shell.call,
      { ...missing.call, error: "/nowhere does not exist" },
      shell.call,
    ]);
    expect(handled).toMatchObject([write("write_to_file").call]);
    expect(creates().map((body) => body.background)).toEqual([true, true]);
    expect(polls(google).length > 0).toBe(polled);
  });

  test("polls when a stream falls silent", async () => {
    const intercept = ({ query }) => Boolean(query.stream);
    const { run } = await agent("Done", { intercept, waits: { reconnectMs: 300, failedPolls: 100 } });
    expect((await run()).text).toBe("Done");
  });

  test("names the time limit when a reply stalls after its headers", async () => {
    const intercept = ({ method, query }, response) =>
      method === "GET" && (query.stream ? response.writeHead(500).end() : response.write("{") || true);
    const { run } = await agent(stalls(), { intercept, waits: { reconnectMs: 300, failedPolls: 1 } });
    expect((await errorOf(run())).reason).toContain("did not answer within");
  });

  test("does not resume past an event that it could not read", async () => {
    const events = [
      { event_id: "e0", event_type: "interaction.created", interaction: { status: "in_progress" } },
      { event_id: "e99", event_type: "step.delta", delta: { type: "text", text: "lost" } },
    ];
    const intercept = ({ query }, response) => query.stream && response.end(sse(...events));
    const { run, google } = await agent("Whole", { intercept });
    expect((await run()).text).toBe("Whole");
    expect(google.received.filter(({ query }) => query.last_event_id)).toEqual([]);
  });

  test("keeps what was streamed when a failed run is polled without its steps", async () => {
    const intercept = ({ method, query }, response) =>
      method === "GET" && !query.stream && response.end(JSON.stringify({ status: "failed" }));
    const { access, observed } = accessWith();
    const { run } = await agent(inOrder(shell, { say: "So far", fail: "broken-stream" }), { intercept });
    expect((await errorOf(run({ access }))).partialText).toBe("So far");
    expect(observed).toMatchObject([shell.call]);
  });

  test("gives up on a run that is never found, names it, and never starts another", async () => {
    const { run, google, creates } = await agent(stalls(), { notFoundReads: 1000 });
    const error = await errorOf(run());
    expect(error.reason).toContain(`as ${[...google.interactions.keys()][0]}, but how it went is unknown`);
    expect([creates().length, polls(google).length, google.environments.size]).toEqual([1, 12, 0]);
    expect(google.requests[0].signal.aborted).toBe(true);
  });
});

test("does not run a built-in call whose result Google left out", async () => {
  const step = (id, name) => ({ type: "function_call", id, name, arguments: {} });
  const steps = [step("a", "write_to_file"), step("b", "local_view_file")];
  const first = refusing(200, { id: "i", status: "requires_action", steps }, { times: 1 });
  const second = refusing(200, { id: "j", status: "completed" });
  const { run, creates } = await agent("No", { intercept: (...args) => first(...args) || second(...args) });
  const { access, handled, observed } = accessWith("edit");
  await run({ access });
  expect([handled, observed, creates()[1].input]).toMatchObject([
    [{ name: "view_file" }],
    [{ name: "write_to_file", error: expect.stringContaining("no result") }],
    [{ call_id: "b" }],
  ]);
});

describe("cancelling", () => {
  test("records what Google had already run", async () => {
    const { access, observed } = accessWith();
    const { run, shown } = await agent(inOrder(shell, stalls("So far")));
    const stop = new AbortController();
    const failed = errorOf(run({ access, signal: stop.signal }));
    await expect.poll(shown).toBe("So far");
    stop.abort();
    await failed;
    expect(observed).toMatchObject([shell.call]);
  });

  test.each([
    ["/v1beta/environments", []],
    ["/v1beta/interactions", ["cancelled"]],
  ])("leaves nothing behind when it comes during POST %s", async (path, statuses) => {
    const stop = new AbortController();
    const { run, google } = await agent(stalls(), {
      intercept: (request) => request.path === path && stop.abort(),
    });
    expect((await errorOf(run({ signal: stop.signal }))).code).toBe("cancelled");
    expect([...google.interactions.values()].map(({ status }) => status)).toEqual(statuses);
    expect(google.environments.size).toBe(0);
  });

  test("does not wait for ever on a create that is never answered", async () => {
    const stop = new AbortController();
    const intercept = (request) => isCreate(request) && !stop.abort();
    const { run } = await agent("No", { intercept, waits: { graceMs: 50 } });
    expect((await errorOf(run({ signal: stop.signal }))).code).toBe("cancelled");
  });

  test("says so when Google could not be told", async () => {
    const { run, shown } = await agent(stalls("So"), {
      intercept: failing(({ path }) => path.endsWith("/cancel")),
    });
    const stop = new AbortController();
    const failed = errorOf(run({ signal: stop.signal }));
    await expect.poll(shown).toBe("So");
    stop.abort();
    expect(await failed).toMatchObject({
      code: "cancelled",
      reason: expect.stringContaining("may go on at Google"),
    });
  });
});

describe("the sandbox", () => {
  test("lasts for one turn, and has no network when the agent can read the project", async () => {
    const { run, google, creates } = await agent(inOrder(write("local_write_to_file"), "Done"));
    const { conversation } = await run(accessWith("edit"));
    await run({ ...accessWith("edit"), conversation });
    const [first, second, third] = creates().map((body) => body.environment);
    expect([second === first, third === first, google.environments.size]).toEqual([true, false, 0]);
    expect(google.received[0].body).toEqual({ network: "disabled" });
    expect(creates().every((body) => body.system_instruction.includes("local_"))).toBe(true);
  });

  test("is deleted when the run is refused", async () => {
    const { run, google } = await agent({ fail: "quota" });
    await errorOf(run());
    expect(google.received.map(({ method }) => method)).toEqual(["POST", "POST", "DELETE"]);
    expect(google.environments.size).toBe(0);
  });

  test("is reported if it cannot be deleted, and deleted on close", async () => {
    let broken = true;
    const intercept = failing(({ method }) => broken && method === "DELETE");
    const { run, google, backend } = await agent("Done", { intercept });
    const { notices } = await run();
    expect(notices).toEqual([
      expect.stringContaining(`${[...google.environments.keys()][0]} could not be deleted`),
    ]);
    broken = false;
    await backend.close();
    expect(google.environments.size).toBe(0);
  });

  test.each([
    ["edit", [write("write_to_file")], "Nothing was delivered locally."],
    ["edit", [shell], "Nothing was delivered locally."],
    [
      "edit",
      [write("write_to_file"), write("local_write_to_file")],
      "That part of its work was not delivered.",
    ],
    ["edit", [write("local_write_to_file")], undefined],
    ["read", [shell], undefined],
  ])("gets a notice when work went there (%s, case %#)", async (kind, moves, ending) => {
    const { run } = await agent(inOrder(...moves, "All fixed."));
    expect((await run(accessWith(kind))).notices).toEqual(ending ? [expect.stringContaining(ending)] : []);
  });
});

test("passes what is left of the token cap to Google", async () => {
  const { run, creates, google } = await agent(inOrder(write("local_write_to_file"), "Done"), {
    config: { maxTokens: 1000 },
  });
  await run(accessWith("edit"));
  const spent = [...google.interactions.values()][0].toJSON().usage.total_tokens;
  expect(creates().map((body) => body.agent_config.max_total_tokens)).toEqual([1000, 1000 - spent]);
});

test("takes any agent id, from the turn or the settings", async () => {
  const { run, backend } = await agent("Hi", { env: { GRAVLOCK_AGENT: "our-agent" } });
  expect((await backend.capabilities()).defaultModel).toBe("our-agent");
  expect([(await run()).model, (await run({ model: "another" })).model]).toEqual(["our-agent", "another"]);
});

test("tells an agent that is gone from a conversation that is gone", async () => {
  const error = { code: "not_found", message: "Agent 'old' was not found." };
  const { run } = await agent("No", { intercept: refusing(404, { error }) });
  expect((await errorOf(run({ conversation: "v1_1" }))).remedy).toContain("GRAVLOCK_AGENT");
});

test("cannot be used with store off", async () => {
  const { run, google } = await agent("No", { config: { store: false } });
  expect((await errorOf(run())).code).toBe("invalid_settings");
  expect(google.received).toEqual([]);
});
