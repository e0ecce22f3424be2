import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { CallQueue } from "../../../src/backends/gemini-api/worker/call-queue.ts";
import { readFrame } from "../../../src/backends/gemini-api/worker/wire.ts";
import { GravlockError } from "../../../src/core/errors.ts";
import { errorOf } from "../../support/machine.ts";
import { append, eventually, HELD, play, rig, view, write } from "./rig.ts";

const greetings = (agent) => agent.received.flatMap((frame) => frame.next_output_seq_num ?? []);
const down = () => new GravlockError("ledger_unavailable", "The ledger is down.", "Wait.");

test("calls are taken in order, in every spelling and in batches", async () => {
  const { google, worker } = await rig();
  worker();
  const agent = google.start();
  const spellings = ["function_call", "function_invocation", "step", "step.start"];
  await Promise.all(agent.batch(spellings.map((spelling, at) => [...append("a.txt", `<${at}>`), spelling])));
  agent.send({ event_type: "something.new" });
  expect((await agent.call(...view("a.txt"))).content).toContain("<0><1><2><3>");
  expect(agent.connections).toBe(1);
});

test("heartbeats go on during a command, and a reconnect does not run it again", async () => {
  const { google, worker, untilHeld, release } = await rig();
  worker();
  const agent = google.start();
  await agent.call(...view("a.txt"));
  const result = agent.call(...HELD);
  await untilHeld();
  const { heartbeats } = agent;
  await eventually(() => agent.heartbeats).toBeGreaterThan(heartbeats + 2);
  agent.send({ event_type: "reconnection_required" });
  await eventually(() => agent.connections).toBe(2);
  release();
  expect((await result).stdout).toBe("released\n");
  agent.socket.close(1012);
  await eventually(() => greetings(agent)).toEqual([1, 2, 3]);
  expect((await agent.call(...view("runs.txt"))).content.match(/ran/g)).toHaveLength(1);
});

test("a result that was lost on the way is sent again", async () => {
  const { google, worker } = await rig();
  const one = worker();
  const agent = google.start();
  agent.resultsToLose = 1;
  expect((await agent.call(...append("a.txt", "once\n"))).status).toBe("ok");
  agent.end();
  expect(await one.verdict()).toMatchObject({ calls: [{}], files: [{ added: 1 }] });
});

test("a yield that crossed with a result is not obeyed", async () => {
  const { google, worker } = await rig();
  worker();
  const agent = google.start();
  await agent.call(...view("a.txt"));
  agent.yield(1);
  await agent.call(...view("a.txt"));
  expect(agent.connections).toBe(1);
});

test("a lost lease ends the command, and the next run does not repeat it", async () => {
  const { google, worker, untilHeld } = await rig();
  const one = worker();
  const agent = google.start();
  const result = agent.call(...HELD);
  await untilHeld();
  google.revoke(agent);
  expect(await one.verdict()).toMatchObject({
    delivery: "interrupted",
    reason: expect.stringContaining("lease"),
  });
  expect((await result).error).toContain("outcome is unknown");
});

test("a worker that hears nothing for as long as a lease lasts stops work", async () => {
  const { google, worker } = await rig();
  const one = worker({ timings: { leaseMs: 1500 } });
  await google.start().call(...view("a.txt"));
  Object.assign(google.faults, { silent: true, renewalsFail: true });
  expect((await one.verdict()).delivery).toBe("interrupted");
});

test("passing failures are tried again", async () => {
  const { google, worker } = await rig();
  Object.assign(google.faults, {
    leaseStatuses: [503, 500],
    socketStatuses: [503, 502, 500],
    renewalsFail: true,
  });
  const one = worker();
  expect((await play(google, one, view("a.txt"))).delivery).toBe("no_change");
  expect(one.lines.filter((line) => line.includes("Trying again"))).toHaveLength(2);
});

test.for([
  ["a fourth failure to connect", ({ faults }) => faults.socketStatuses.push(503, 503, 503, 503)],
  ["a final status", ({ faults }) => faults.socketStatuses.push(404)],
])("%s ends the run and not the worker", async ([, spoil]) => {
  const { google, worker } = await rig();
  spoil(google);
  const one = worker();
  google.start();
  expect((await one.verdict()).delivery).toBe("error");
  expect((await play(google, one, view("a.txt"))).delivery).toBe("no_change");
});

test.for([
  ["close code 1008", (agent, key) => agent.socket.close(1008, `Bad ${key}`), "Bad [key]"],
  [
    "an error event",
    (agent) => agent.send({ event_type: "error", error: { code: 5, message: "Gone" } }),
    "Gone",
  ],
  ["an oversized frame", (agent) => agent.socket.send("x".repeat(32 * 1024 * 1024 + 1)), "32 MiB"],
])("%s is final", async ([, spoil, said]) => {
  const { google, worker } = await rig();
  const one = worker();
  const agent = google.start();
  await agent.call(...view("a.txt"));
  agent.wantsWorker = false;
  spoil(agent, google.key);
  expect(await one.verdict()).toMatchObject({ delivery: "error", reason: expect.stringContaining(said) });
  expect(agent.connections).toBe(1);
});

test("a wrong key stops the worker, and is not quoted", async () => {
  const { host, worker } = await rig();
  host.env.GEMINI_ENVIRONMENT_KEY = "some-other-words";
  const { code, message } = await errorOf(worker().done);
  expect(code).toBe("signed_out");
  expect(message).toMatch(/The key \[key\] is not valid.*GEMINI_ENVIRONMENT_KEY/);
});

test("an idle worker waits as long as the server says", async () => {
  const patient = await rig({ server: { pollBackoff: "60s" } });
  patient.worker();
  await eventually(() => patient.google.requests.length).toBe(1);
  const eager = await rig();
  eager.worker();
  await eventually(() => eager.google.requests.length).toBeGreaterThan(5);
  expect(patient.google.requests).toHaveLength(1);
});

test("on shutdown the call in hand finishes, and another worker has its result and its effects", async () => {
  const { google, worker, untilHeld, release } = await rig();
  const first = worker();
  const agent = google.start();
  const [held, next] = agent.batch([HELD, append("runs.txt", "next\n")]);
  await untilHeld();
  const stopped = first.stop();
  release();
  await stopped;
  expect(await first.verdict()).toMatchObject({ delivery: "interrupted", calls: [{ outcome: "executed" }] });
  expect(agent.received.at(-1)).toEqual({ event_type: "interaction.disconnect" });
  const second = worker();
  await next;
  expect(await agent.redeliver(1)).toEqual(await held);
  agent.end();
  expect((await second.verdict()).diff).toMatch(/@@\n\+ran\n\+next\n$/);
});

test("a call that outlasts the grace period is ended", async () => {
  const { google, worker, untilHeld } = await rig();
  const one = worker({ timings: { graceMs: 20 } });
  const result = google.start().call(...HELD);
  await untilHeld();
  await one.stop();
  expect((await result).error).toMatch(/^interrupted/);
});

test("two workers share the queue, and say when their changes part ways", async () => {
  const { google, worker } = await rig();
  const workers = [worker(), worker()];
  const agents = [google.start(), google.start()];
  await Promise.all(agents.map((agent) => agent.call(...view("a.txt"))));
  for (const agent of agents) await agent.call(...write(`${agent.id}.txt`, "x\n"));
  for (const agent of agents) agent.end();
  const verdicts = await Promise.all(workers.map((one) => one.verdict()));
  expect(verdicts.map(({ files }) => files.length)).toEqual([1, 1]);
  expect(verdicts.flatMap(({ notices }) => notices).join()).toContain("worked beside this one");
});

test("while the ledger is down nothing runs and no lease is taken", async () => {
  const { google, worker, read } = await rig();
  const one = worker({ mode: "live" });
  const agent = google.start();
  await agent.call(...view("a.txt"));
  const { events, values } = await one.services.ledger();
  const spies = [vi.spyOn(events, "ofCall"), vi.spyOn(values, "get")];
  for (const spy of spies) spy.mockRejectedValue(down());
  const result = agent.call(...write("a.txt", "new\n"));
  expect((await one.verdict()).delivery).toBe("error");
  await eventually(() => one.lines.at(-1)).toContain("The ledger is down");
  expect([read("a.txt"), agent.lease]).toEqual(["old\n", undefined]);
  for (const spy of spies) spy.mockRestore();
  expect((await result).status).toBe("ok");
});

test("an edit that was recorded but never stored is not reported as made", async () => {
  const { google, worker } = await rig();
  const one = worker({ verify: "true" });
  const agent = google.start();
  await agent.call(...write("b.txt", "b\n"));
  const { changes } = await one.services.ledger();
  vi.spyOn(changes, "save").mockRejectedValueOnce(down()).mockRejectedValueOnce(down());
  expect((await agent.call(...write("a.txt", "new\n"))).error).toContain("outcome is unknown");
  agent.end();
  await one.verdict();
  expect(await one.verdict()).toMatchObject({ delivery: "partial", files: [{ path: "b.txt" }] });
});

test("a result too large for a frame becomes an error", () => {
  const exchange = new CallQueue();
  const frames = [];
  exchange.answered(
    { id: "1", name: "view_file" },
    { isError: false, result: { content: "é".repeat(2 ** 24) } },
  );
  exchange.flush((frame) => frames.push(JSON.parse(frame)));
  expect(frames).toMatchObject([{ is_error: true, result: { error: expect.stringMatching(/^too_large/) } }]);
});

test("any frame is read or refused with a code", () => {
  const event_type = fc.constantFrom("function_call", "step", "yield", "error", "interaction.completed");
  const fields = ["seq_num", "call_id", "name", "step", "status", "error", "events", "next_input_seq_num"];
  const frames = fc.record(
    { event_type, ...Object.fromEntries(fields.map((name) => [name, fc.jsonValue()])) },
    { requiredKeys: ["event_type"] },
  );
  const isSound = (frame) => {
    try {
      return readFrame(JSON.stringify(frame)).every(({ type }) => typeof type === "string");
    } catch (error) {
      return error.code === "bad_reply";
    }
  };
  expect(fc.sample(frames, { seed: 1, numRuns: 300 }).filter((frame) => !isSound(frame))).toEqual([]);
});
