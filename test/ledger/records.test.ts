import { expect, test } from "vitest";
import { change, onEveryStore, START, version } from "./ledgers.ts";

const bodies = async (ledger, run) => (await ledger.events.of(run)).map(({ body }) => body);

onEveryStore((open) => {
  test("a change comes back byte for byte, in place of the run's earlier one", async () => {
    const { ledger } = await open();
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const files = [
      { path: "z/binary", before: version(everyByte), after: version("", { mode: 0o755 }) },
      { path: "new \ud800", before: null, after: version("../target", { kind: "symlink" }) },
      { path: "gone", before: version(everyByte.subarray(7, 9)), after: null },
    ];
    await ledger.changes.save(change("r"));
    await ledger.changes.save(change("r", { files, state: "held" }));
    expect(await ledger.changes.get("r")).toEqual(change("r", { files, state: "held" }));
    await ledger.changes.save(change("r", { files: [] }));
    expect(await ledger.changes.get("r")).toEqual(change("r", { files: [] }));
    expect(await ledger.changes.get("other")).toBeUndefined();
  });

  test("what a merge wrote, and its verdict, are kept beside a change while it is applied", async () => {
    const { ledger } = await open();
    const stored = change("r", { basis: { digest: "d" } });
    await ledger.changes.save(stored);
    for (const written of [[], ["b", "a"].map((path) => ({ path, before: null, after: version(path) }))]) {
      const applied = { delivery: "unverified", written } as const;
      await ledger.changes.move("r", ["pending", "undone"], "applied", applied);
      expect(await ledger.changes.get("r")).toEqual({ ...stored, ...applied, state: "applied" });
      await ledger.changes.move("r", ["applied"], "undone");
      expect(await ledger.changes.get("r")).toEqual({ ...stored, state: "undone" });
    }
  });

  test("an applied change keeps where it went, and gives way only to a live run's own", async () => {
    const { ledger } = await open();
    const appliedIn = { machine: "ann", workspace: "/elsewhere" };
    await ledger.changes.save(change("r"));
    await ledger.changes.move("r", ["pending"], "applied", { appliedIn });
    await ledger.changes.move("r", ["pending"], "applied", { appliedIn: { ...appliedIn, machine: "bo" } });
    await expect(ledger.changes.save(change("r", { files: [] }))).rejects.toMatchObject({ code: "conflict" });
    expect(await ledger.changes.get("r")).toEqual(change("r", { state: "applied", appliedIn }));
    await ledger.changes.save(change("r", { state: "applied", files: [] }));
    expect((await ledger.changes.get("r")).files).toEqual([]);
    expect([...(await ledger.changes.states(["r", "other"]))]).toEqual([["r", { state: "applied" }]]);
    expect((await ledger.changes.states([])).size).toBe(0);
  });

  test("a save that fails halfway leaves the earlier change", async () => {
    const { ledger } = await open();
    await ledger.changes.save(change("r"));
    const files = [{ path: "b", before: null, after: version("b") }, null];
    await expect(ledger.changes.save(change("r", { files }))).rejects.toThrow(TypeError);
    expect(await ledger.changes.get("r")).toEqual(change("r"));
    expect(await bodies(ledger, "r")).toHaveLength(1);
  });

  test("a change moves only from the states given, so one of two applies wins", async () => {
    const { ledger } = await open();
    await ledger.changes.save(change("r"));
    const apply = (by) => ledger.changes.move("r", ["pending", "approved"], "applied", { by });
    expect(await Promise.all([apply("ann"), apply("bo")])).toEqual([true, false]);
    expect(await ledger.changes.move("r", [], "undone")).toBe(false);
    expect(await ledger.changes.move("other", ["pending"], "applied")).toBe(false);
    expect(await bodies(ledger, "r")).toEqual([
      { type: "change", state: "pending" },
      { type: "change", state: "applied", by: "ann" },
    ]);
  });

  test("the latest session is the one saved last for exactly that workspace", async () => {
    const { ledger } = await open();
    const session = (id, workspace, conversation = "c") => ({ id, workspace, backend: "agy", conversation });
    const saved = [session("a", "/w"), session("b", "/w"), session("c", "/w/sub"), session("d", null)];
    for (const each of saved) await ledger.sessions.save(each);
    expect(await ledger.sessions.latest("/w")).toEqual(saved[1]);
    await ledger.sessions.save(session("a", "/w", "next"));
    expect(await ledger.sessions.latest("/w")).toEqual(session("a", "/w", "next"));
    expect(await ledger.sessions.get("a")).toEqual(session("a", "/w", "next"));
    expect(await ledger.sessions.latest(null)).toEqual(saved[3]);
    expect(await ledger.sessions.latest("/")).toBeUndefined();
    expect(await ledger.sessions.get("z")).toBeUndefined();
  });

  test("a queue item is added once, waits in order and is decided once", async () => {
    const { ledger, clock } = await open();
    const item = (id, reason = "Held.") => ({ id, kind: "payload", run: "r", reason });
    for (const each of [item("r-2"), item("r-1"), item("r-2", "Again.")]) await ledger.queue.add(each);
    expect(await ledger.queue.waiting(1)).toEqual([{ ...item("r-2"), addedAt: START }]);
    clock.now += 5;
    const decision = { approved: false, by: "ann", why: "Too wide." };
    expect(await ledger.queue.decide("r-2", decision)).toBe(true);
    expect(await ledger.queue.decide("r-2", { approved: true, by: "bo" })).toBe(false);
    expect(await ledger.queue.decide("r-9", decision)).toBe(false);
    expect((await ledger.queue.get("r-2")).decision).toEqual({ ...decision, at: START + 5 });
    expect((await ledger.queue.waiting()).map(({ id }) => id)).toEqual(["r-1"]);
    expect(await bodies(ledger, "r")).toEqual([{ type: "decision", item: "r-2", ...decision }]);
  });

  test("a value loses no update, outlasts a failed one, and is removed by undefined", async () => {
    const { ledger } = await open();
    const increment = () =>
      ledger.values.update("k", (value) => ({ n: (value?.n ?? 0) + 1, text: "\0\ud800" }));
    await Promise.all([increment(), increment(), increment()]);
    const fault = new SyntaxError("The caller's own");
    const fail = () => {
      throw fault;
    };
    await expect(ledger.values.update("k", fail)).rejects.toBe(fault);
    expect(await ledger.values.get("k")).toEqual({ n: 3, text: "\0\ud800" });
    await ledger.values.update("k", () => undefined);
    expect(await ledger.values.get("k")).toBeUndefined();
  });

  test("a lock is served in order, one at a time, apart from other names", async () => {
    const { ledger } = await open();
    const first = await ledger.lock("a");
    const log = [];
    const waiters = [1, 2, 3].map(async (turn) => {
      const lock = await ledger.lock("a");
      log.push(`in ${turn}`);
      await first.release();
      log.push(`out ${turn}`);
      await lock.release();
    });
    await ledger.lock("b");
    expect(log).toEqual([]);
    await first.release();
    await Promise.all(waiters);
    expect(log).toEqual(["in 1", "out 1", "in 2", "out 2", "in 3", "out 3"]);
  });

  test("a waiter that gives up leaves the line", async () => {
    const { ledger } = await open();
    const first = await ledger.lock("a");
    const control = new AbortController();
    const waiting = ledger.lock("a", control.signal);
    const reason = new Error("No longer needed");
    control.abort(reason);
    await expect(waiting).rejects.toBe(reason);
    await first.release();
    await expect(ledger.lock("a")).resolves.toHaveProperty("release");
  });
});
