import { expect, test } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { errorOf } from "../support/machine.ts";
import { DAY, onEveryStore, START } from "./ledgers.ts";

const ask = (id, facts = {}) => ({ id, kind: "ask", workspace: null, ...facts });
const ids = async (ledger, query) => (await ledger.runs.list(query)).map((run) => run.id);

onEveryStore((open) => {
  test("a run keeps what it learns, from its start to its end", async () => {
    const { ledger, clock, system } = await open();
    await ledger.runs.start(ask("r", { runtime: "api:a", cohort: "stable" }), { prompt: "Why?" });
    const started = { ...ask("r"), runtime: "api:a", cohort: "stable", owner: system.self, startedAt: START };
    expect(await ledger.runs.get("r")).toStrictEqual({ ...started, status: "running" });

    await ledger.runs.update("r", { runtime: "api:b", session: "s" });
    clock.now += 1500;
    const end = {
      status: "done",
      agentStatus: "completed",
      delivery: "failed",
      reason: "The check failed.",
      usage: { input: 5_000_000_000, output: 0 },
      verify: { command: "npm test", passed: false },
      evidenceComplete: false,
      interaction: "i",
    };
    expect(await ledger.runs.finish("r", end, "Because.")).toBe(true);
    const learned = { runtime: "api:b", session: "s", finishedAt: START + 1500, result: sha256("Because.") };
    expect(await ledger.runs.get("r")).toStrictEqual({ ...started, ...end, ...learned });
    expect(await ledger.runs.content(await ledger.runs.get("r"), "result")).toBe("Because.");
    expect(await ledger.events.of("r")).toMatchObject([
      { body: { type: "started", kind: "ask", workspace: null }, content: { prompt: sha256("Why?") } },
      { body: { type: "finished", ...end }, content: { result: learned.result } },
    ]);
  });

  test("a run starts once and ends once", async () => {
    const { ledger } = await open();
    await ledger.runs.start(ask("r"));
    expect((await errorOf(ledger.runs.start(ask("r")))).code).toBe("already_exists");
    const ends = ["cancelled", "done"].map((status) => ledger.runs.finish("r", { status }));
    expect(await Promise.all(ends)).toEqual([true, false]);
    await ledger.runs.update("r", { session: "late" });
    expect(await ledger.runs.get("r")).toMatchObject({ status: "cancelled" });
    expect(await ledger.runs.get("r")).not.toHaveProperty("session");
    expect(await ledger.events.of("r")).toHaveLength(2);
    expect(await ledger.runs.finish("other", { status: "done" })).toBe(false);
    expect(await ledger.runs.get("other")).toBeUndefined();
  });

  test("partial text replaces the last, but not text that something else refers to", async () => {
    const { ledger } = await open();
    await ledger.runs.start(ask("r"), { prompt: "a" });
    await ledger.runs.start(ask("other"));
    await ledger.runs.update("other", { partialText: "abc" });
    const drafts = ["a", "ab", "abc", "abcd"];
    for (const partialText of [...drafts, "abcd"]) await ledger.runs.update("r", { partialText });
    await ledger.runs.update("r", { session: "s" });
    const [run, other] = [await ledger.runs.get("r"), await ledger.runs.get("other")];
    const [start] = await ledger.events.of("r");
    expect(run.partialText).toBe(sha256("abcd"));
    expect(await ledger.runs.content(run, "partialText")).toBe("abcd");
    expect(await ledger.runs.content(other, "partialText")).toBe("abc");
    expect(await ledger.events.content(start, "prompt")).toBe("a");
    // Those three are all that is stored.
    expect(await ledger.prune({ contentBefore: START + 1 })).toMatchObject({ content: 3 });
  });

  test("updates that are not awaited leave the last partial text", async () => {
    const { ledger } = await open();
    await ledger.runs.start(ask("r"));
    await Promise.all(["a", "b", "a"].map((partialText) => ledger.runs.update("r", { partialText })));
    expect(await ledger.runs.content(await ledger.runs.get("r"), "partialText")).toBe("a");
  });

  test("pages run newest first, with no run twice, though many share a millisecond", async () => {
    const { ledger, clock } = await open();
    for (const [index, id] of [..."abcde"].entries()) {
      clock.now = START + Math.floor(index / 3);
      await ledger.runs.start(ask(id));
    }
    expect(await ids(ledger, { limit: 2 })).toEqual(["e", "d"]);
    await ledger.runs.start(ask("f"));
    expect(await ids(ledger, { limit: 2, after: "d" })).toEqual(["c", "b"]);
    expect(await ids(ledger, { after: "b" })).toEqual(["a"]);
    expect((await errorOf(ledger.runs.list({ after: "z" }))).code).toBe("not_found");
  });

  test("each filter narrows the list", async () => {
    const { ledger, clock } = await open();
    await ledger.runs.start(ask("ab1", { runtime: "api:a" }));
    clock.now += 10;
    await ledger.runs.start(ask("ac2", { kind: "replay", dialect: "agy" }));
    await ledger.runs.finish("ac2", { status: "done", delivery: "partial" });
    for (const query of [{ idPrefix: "ab" }, { kind: "ask" }, { runtime: "api:a" }, { status: "running" }]) {
      expect(await ids(ledger, query)).toEqual(["ab1"]);
    }
    for (const query of [{ delivery: "partial" }, { since: START + 9.5 }, { runtime: "agy" }]) {
      expect(await ids(ledger, query)).toEqual(["ac2"]);
    }
    for (const idPrefix of ["a%", "a_", "AB", "' or 1=1 --", "\0"]) {
      expect(await ids(ledger, { idPrefix })).toEqual([]);
    }
  });

  test("a root holds its own runs and those under it, and not its neighbours'", async () => {
    const { ledger } = await open({}, { platform: "linux" });
    const workspaces = ["/w/🙂_", "/w/🙂_/sub", "/w/🙂_2", "/w/🙂x/sub", "/W/🙂_/sub", null];
    for (const [index, workspace] of workspaces.entries())
      await ledger.runs.start(ask(`${index}`, { workspace }));
    expect(await ids(ledger, { within: ["/w/🙂_"] })).toEqual(["1", "0"]);
    expect(await ids(ledger, { within: ["/w/🙂_", "/W"], orNoWorkspace: true })).toEqual([
      "5",
      "4",
      "1",
      "0",
    ]);
    expect(await ids(ledger, { within: ["/"] })).toHaveLength(5);
    expect(await ids(ledger, { within: [] })).toEqual([]);
    expect(await ids(ledger, { within: [], orNoWorkspace: true })).toEqual(["5"]);
  });

  test("on Windows a root is followed by a backslash", async () => {
    const { ledger, host } = await open();
    await ledger.runs.start(ask("in", { workspace: "C:\\app\\sub" }));
    await ledger.runs.start(ask("out", { workspace: "C:\\apple" }));
    host.platform = "win32";
    expect(await ids(ledger, { within: ["C:\\app"] })).toEqual(["in"]);
    expect(await ids(ledger, { within: ["C:\\"] })).toEqual(["out", "in"]);
  });

  test("a run of a living process is never taken for abandoned", async () => {
    const { ledger, clock } = await open();
    await ledger.runs.start(ask("r"));
    clock.now += DAY;
    expect(await ledger.runs.interruptAbandoned()).toEqual([]);
  });
});
