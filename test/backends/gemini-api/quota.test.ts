import { describe, expect, test } from "vitest";
import { overLimit, Refusal } from "../../stand-ins/gemini-api/refusals.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { connect as serve } from "../../support/in-process.ts";
import { errorOf } from "../../support/machine.ts";
import { hostWith } from "../../support/product.ts";
import { accessWith, connect, isCreate, NOW, sse } from "./harness.ts";

const perMinute = (wait) => overLimit("5 requests per minute on Free Tier", wait);
const notInTier = overLimit("0 requests per day on Free Tier", "in 8h42m17s", "x", {
  "retry-after": "31337",
});
const depleted = (status, code) => new Refusal(status, code, "Your prepayment credits are depleted.");
const write = { call: { name: "local_write_to_file", args: {} } };

/** The ways in which Google tells of a refusal. */
const FORMS = {
  "as JSON": (refusal, response) => refusal.send(response),
  "as one event": (refusal, response) => refusal.send(response, true),
  "after HTTP 200"({ error }, response, { body }) {
    if (body.background) return response.end(JSON.stringify({ id: "i", status: "failed", errors: [error] }));
    const created = { event_type: "interaction.created", interaction: { id: "i", status: "in_progress" } };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(sse(created, { event_type: "error", error }));
  },
};

/** An `intercept` that refuses the creates which `picks` chooses, by their number and body. */
function refuse(refusal, form = "as JSON", picks = (_at, _body) => true) {
  let at = 0;
  return (request, response) => {
    const isRefused = isCreate(request) && picks(++at, request.body);
    if (isRefused) FORMS[form](refusal, response, request);
    return isRefused;
  };
}

describe.each(["api", "agent"].flatMap((backend) => Object.keys(FORMS).map((form) => [backend, form])))(
  "on %s, told %s",
  (backend, form) => {
    test.each([
      ["a minute's limit", perMinute("in 0.01s")],
      ["a minute's limit with no time", perMinute("later")],
      ["a 500", new Refusal(500, "api_error", "Internal error encountered.")],
    ])("%s in the middle of a task is waited out", async (_, refusal) => {
      const intercept = refuse(refusal, form, (at) => at === 2);
      const { run, creates } = await connect(inOrder(write, "Done"), { backend, intercept });
      const { access, handled } = accessWith("edit");
      expect([(await run({ access })).text, handled.length]).toEqual(["Done", 1]);
      expect(creates()[2]).toEqual(creates()[1]);
    });

    test.each([
      [overLimit("20 requests per day on Free Tier", "in 9h41s"), "quota_exhausted", /midnight/, 32_441],
      [
        overLimit("20 requests per day on Free Tier", "in 4.58s"),
        "quota_exhausted",
        /Tier\)\. The day's/,
        undefined,
      ],
      [notInTier, "not_eligible", /Tier\)\. The key's tier does not include/, undefined],
      [depleted(429, "too_many_requests"), "not_eligible", /Add credit/, undefined],
      [depleted(402, "payment_required"), "not_eligible", /Add credit/, undefined],
    ])("%s fails at once, with what to do", async (refusal, code, words, seconds) => {
      const { run, creates } = await connect("No", { backend, intercept: refuse(refusal, form) });
      const error = await errorOf(run());
      const resetsAt = seconds && new Date(NOW.getTime() + seconds * 1000);
      expect(error).toMatchObject({ code, resetsAt, message: expect.stringMatching(words) });
      expect(error.message).not.toMatch(/data:|[{}]|\bwait/i);
      expect(creates()).toHaveLength(1);
    });
  },
);

test("waits as long as the words of a minute's limit say", async () => {
  const { run, events } = await connect("No", { intercept: refuse(perMinute("in 37s"), "after HTTP 200") });
  const stop = new AbortController();
  const failed = errorOf(run({ signal: stop.signal }));
  await expect.poll(() => events.at(-1)?.message).toBe("Trying again in 37 s (quota exhausted)");
  stop.abort();
  expect((await failed).code).toBe("cancelled");
});

describe.each(["api", "agent"])("on %s, a task whose model fails partway", (backend) => {
  const partway = { say: "So", fail: "capacity" };

  test("goes on, and says what that may cost", async () => {
    const moves = [write, partway, "Done"];
    const { run, creates, shown } = await connect(() => moves.shift(), { backend });
    const { access, handled } = accessWith("edit");
    const { text, notices } = await run({ access });
    expect([text, shown(), handled.length]).toEqual(["Done", "Done", 1]);
    expect(notices).toEqual([expect.stringMatching(/may be billed twice.*overloaded/)]);
    expect(creates()[2]).toEqual(creates()[1]);
  });

  test("pays twice for a request, and no more", async () => {
    const { run, creates } = await connect(partway, { backend });
    const error = await errorOf(run(accessWith("edit")));
    expect([error.code, creates().length]).toEqual(["over_capacity", 2]);
    expect(error.message).toContain("may be billed twice");
  });
});

test("does not start again a run in which Google's own tools ran", async () => {
  const model = inOrder({ call: { name: "code_execution", args: { code: "ls" } } }, { fail: "capacity" });
  const { run, creates } = await connect(model, { backend: "agent" });
  expect([(await errorOf(run(accessWith("edit")))).code, creates().length]).toEqual(["over_capacity", 1]);
});

test("does not send again a question that the model had begun to answer", async () => {
  const { run, creates } = await connect({ say: "So", fail: "capacity" });
  expect([(await errorOf(run())).code, creates().length]).toEqual(["over_capacity", 1]);
});

test.each([
  ["a limit that was waited out", () => refuse(perMinute("in 0s"), "as one event", (at) => at % 2 === 1)],
  [
    "a model that only Flash can stand in for",
    () => refuse(notInTier, "as JSON", (_, { model }) => /pro/.test(model)),
  ],
])("the free tier's terms are told once, when %s shows it", async (_, intercept) => {
  const { host } = await hostWith("api", () => "Hello", { faults: { intercept: intercept() } });
  const { call } = await serve(host);
  const ask = async () => (await call("ask-gemini", { prompt: "hi", model: "pro" })).text;
  expect(await ask()).toMatch(/This key is on the free tier\. Google may train.*Hello/s);
  expect(await ask()).toMatch(/^(?!.*may train).*Hello/s);
});
