import { expect, test } from "vitest";
import { verifyChain } from "../../src/ledger/verify.ts";
import { hasPostgres, postgresUrl } from "../support/postgres.ts";
import { call, change, DAY, exported, MINUTE, machine, onEveryStore, START } from "./ledgers.ts";

const TREE = [
  { id: "root", runtime: "api:a" },
  { id: "part", parent: "root", label: "part 1", runtime: "api:a" },
  { id: "try", parent: "part", label: "try on api:b", runtime: "api:b" },
  { id: "sibling", parent: "root", label: "part 2", runtime: "api:a" },
];
const ids = (runs) => runs.map(({ id }) => id);

async function start(ledger, runs = TREE) {
  for (const run of runs)
    await ledger.runs.start({ kind: "review", workspace: "/w", ...run }, { prompt: run.id });
}

async function promptsKept(ledger) {
  const starts = (await exported(ledger)).filter(({ body }) => body?.type === "started");
  return (await Promise.all(starts.map((event) => ledger.events.content(event, "prompt")))).filter(Boolean);
}

onEveryStore((open) => {
  test("a request is listed once, also by the runtime of a child, and a child is found by its id", async () => {
    const { ledger } = await open();
    await start(ledger, [...TREE, { id: "alone", runtime: "api:c" }]);
    expect(ids(await ledger.runs.list())).toEqual(["alone", "root"]);
    expect(ids(await ledger.runs.list({ runtime: "api:b" }))).toEqual(["root"]);
    expect(ids(await ledger.runs.list({ idPrefix: "tr", within: ["/w"] }))).toEqual(["try"]);
    expect(await ledger.runs.descendants(["root", "alone"])).toMatchObject(TREE.slice(1));
    expect([ids(await ledger.runs.descendants(["part"])), await ledger.runs.descendants([])]).toEqual([
      ["try"],
      [],
    ]);
  });

  test("a run keeps its start, the run that it continues, its cached tokens and its cost", async () => {
    const { ledger } = await open();
    const end = { status: "done", usage: { input: 9, output: 1, cached: 4 }, cost: 0.000125 };
    await start(ledger, [{ id: "next", from: "first", startedAt: START - 5 }]);
    await ledger.runs.finish("next", end);
    expect(await ledger.runs.get("next")).toMatchObject({ ...end, from: "first", startedAt: START - 5 });
  });

  test("figures count a request once, and each child's tokens, calls and failure under its own runtime", async () => {
    const { ledger } = await open();
    await start(ledger);
    await ledger.events.append("part", call("result"));
    const usage = { input: 10, output: 1 };
    await ledger.runs.finish("try", { status: "error", code: "over_capacity", usage });
    for (const id of ["part", "sibling"]) await ledger.runs.finish(id, { status: "done", usage });
    await ledger.runs.finish("root", { status: "done" });
    expect(await ledger.figures()).toMatchObject([
      { runtime: "api:a", runs: 1, judged: 1, delivered: 1, failedTries: 0, calls: 1, inputTokens: 20 },
      { runtime: "api:b", runs: 0, judged: 0, failedTries: 1, inputTokens: 10, latencyMs: null },
    ]);
  });

  test("a failure counts once, however many children pass it on, and a try before it counts too", async () => {
    const { ledger } = await open();
    await start(ledger, [
      { id: "root", runtime: "api:a" },
      { id: "model", parent: "root", runtime: "api:a" },
      { id: "part", parent: "model", runtime: "api:a" },
      { id: "try", kind: "try", parent: "part", runtime: "api:b" },
    ]);
    for (const id of ["try", "part", "model", "root"])
      await ledger.runs.finish(id, { status: "error", code: "over_capacity" });
    expect(await ledger.figures()).toMatchObject([{ runs: 1, failedTries: 1 }, { failedTries: 1 }]);
  });

  test("an export holds the tree, and a child cannot be given to another parent unseen", async () => {
    const { ledger } = await open();
    await start(ledger);
    const entries = await exported(ledger);
    expect(entries[2].body).toMatchObject({ type: "started", parent: "part", label: "try on api:b" });
    entries[2].body.parent = "root";
    expect((await verifyChain(entries)).problems).toEqual([expect.stringContaining("Event 3 was altered")]);
  });

  test("a tree's raw content is pruned as one, when the newest of it is due", async () => {
    const { ledger, clock } = await open();
    await start(ledger, [{ id: "alone" }, ...TREE]);
    clock.now += MINUTE;
    await ledger.runs.finish("root", { status: "done" }, "reply");
    await ledger.prune({ contentBefore: START + MINUTE });
    expect(await promptsKept(ledger)).toEqual(ids(TREE));
    await ledger.prune({ contentBefore: START + MINUTE + 1 });
    expect(await promptsKept(ledger)).toEqual([]);
  });

  test("a tree's changes stay while any of them is in use", async () => {
    const { ledger, clock } = await open();
    const all = [...ids(TREE), "alone"];
    await start(ledger, [...TREE, { id: "alone" }]);
    for (const id of all) await ledger.changes.save(change(id));
    clock.now += DAY;
    await ledger.changes.move("try", ["pending"], "applied");
    expect(await ledger.prune({ changesBefore: clock.now })).toMatchObject({ changes: 1 });
    expect((await ledger.changes.states(all)).has("alone")).toBe(false);
    expect(await ledger.prune({ changesBefore: clock.now + 1 })).toMatchObject({ changes: 4 });
  });
});

test.for(["a file", "PostgreSQL"])(
  "in %s, an abandoned tree is interrupted whole, children first",
  async (store, t) => {
    t.skip(store === "PostgreSQL" && !hasPostgres);
    const gone = machine({ name: "gone", url: store === "PostgreSQL" ? await postgresUrl() : undefined });
    const theirs = await gone.open();
    await start(theirs);
    await theirs.runs.finish("sibling", { status: "done", usage: { input: 7, output: 0 } });
    gone.clock.now += 3 * MINUTE;
    await theirs.runs.update("try", { partialText: "Heard from later than its parent" });
    const here = machine();
    here.clock.now += 6 * MINUTE;
    const ledger = await here.open({ settings: gone.settings });
    expect(await ledger.runs.interruptAbandoned()).toEqual(["try", "part", "root"]);
    expect(await ledger.figures({ runtime: "api:a" })).toMatchObject([
      { byStatus: { interrupted: 1 }, inputTokens: 7 },
    ]);
    await ledger.prune({ contentBefore: START + MINUTE });
    expect(await promptsKept(ledger)).toEqual(ids(TREE));
  },
);
