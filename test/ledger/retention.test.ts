import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { verifyChain } from "../../src/ledger/verify.ts";
import { contentsOf } from "../support/machine.ts";
import { call, change, DAY, HOUR, MINUTE, machine, onEveryStore, START, version } from "./ledgers.ts";

const keep = (ledger, content) => ledger.events.append("r", call("result"), content);
const read = async (ledger, text) => {
  for (const event of await ledger.events.of("r")) {
    const name = Object.keys(event.content).find((name) => event.content[name] === sha256(text));
    if (name) return ledger.events.content(event, name);
  }
  throw new Error(`No event names "${text}"`);
};
const onDisk = (settings) => Object.values(contentsOf(settings.folders.state)).join();

onEveryStore((open) => {
  test("old content goes, while the chain, changes and content that a newer event shares stay", async () => {
    const { ledger, clock } = await open();
    await keep(ledger, { a: "old", b: "shared" });
    await ledger.changes.save(change("r"));
    clock.now += 10 * DAY;
    await keep(ledger, { b: "shared" });
    clock.now += 5 * DAY;
    expect(await ledger.prune()).toEqual({ content: 1, changes: 0 });
    expect([await read(ledger, "old"), await read(ledger, "shared")]).toEqual([undefined, "shared"]);
    expect(await ledger.changes.get("r")).toEqual(change("r"));
    expect(await verifyChain(ledger.events.export())).toEqual({ events: 3, problems: [] });
    expect(await ledger.prune({ contentBefore: clock.now })).toEqual({ content: 1, changes: 0 });
  });

  test("changes go when asked, by when they last moved, and leave the queue", async () => {
    const { ledger, clock } = await open();
    for (const run of ["old", "moved"]) {
      await ledger.changes.save(change(run, { state: "held" }));
      await ledger.queue.add({ id: run, kind: "change", run, reason: "Held." });
    }
    clock.now += DAY;
    await ledger.changes.move("moved", ["held"], "approved");
    expect(await ledger.prune({ changesBefore: START + 1 })).toEqual({ content: 0, changes: 1 });
    expect(await ledger.changes.get("old")).toBeUndefined();
    expect(await ledger.changes.get("moved")).toEqual(change("moved", { state: "approved" }));
    expect(await ledger.queue.waiting()).toMatchObject([{ id: "moved" }]);
  });

  test("a value expires by its last update, and is then pruned", async () => {
    const { ledger, clock } = await open();
    const set = (key, options = {}) => ledger.values.update(key, () => 1, options);
    const all = () => Promise.all(["brief", "renewed", "lasting"].map((key) => ledger.values.get(key)));
    await Promise.all([set("brief", { keepMs: HOUR }), set("renewed", { keepMs: HOUR }), set("lasting")]);
    clock.now += 30 * MINUTE;
    await set("renewed", { keepMs: HOUR });
    clock.now += 30 * MINUTE;
    expect(await all()).toEqual([undefined, 1, 1]);
    await ledger.prune();
    clock.now = START;
    expect(await all()).toEqual([undefined, 1, 1]);
  });

  test("a ledger that stays open prunes by itself", async () => {
    const { ledger, clock } = await open({ heartbeatMs: 10 });
    await keep(ledger, { a: "old" });
    expect(await read(ledger, "old")).toBe("old");
    clock.now += 15 * DAY;
    await expect.poll(() => read(ledger, "old")).toBeUndefined();
  });
});

test("opening prunes by the configured retention, at most once an hour", async () => {
  const { open, clock, settings } = machine({ ledger: { retentionDays: 2 } });
  await keep(await open(), { a: "forget me" });
  clock.now += 2 * DAY - MINUTE;
  expect(await read(await open(), "forget me")).toBe("forget me");
  clock.now += HOUR - 1;
  expect(await read(await open(), "forget me")).toBe("forget me");
  expect(onDisk(settings)).toContain("forget me");
  clock.now += 1;
  expect(await read(await open(), "forget me")).toBeUndefined();
  expect(onDisk(settings).includes("forget me")).toBe(false);
});

test("a backlog of old content leaves no byte on the disk, which gets its room back", async () => {
  const { open, clock, settings, file } = machine();
  const first = await open();
  const texts = (word, turn) =>
    Array.from(
      { length: 30 },
      (_, index) => `${turn}.${index} ${`${word} `.repeat(1 + ((turn * index) % 97) * 9)}`,
    );
  for (let turn = 0; turn < 60; turn++) await keep(first, { ...texts("bygone", turn) });
  await first.changes.save(
    change("r", { files: [{ path: "a", before: version("undo data"), after: null }] }),
  );
  clock.now += 10 * DAY;
  for (let turn = 0; turn < 60; turn++) await keep(first, { again: texts("current", turn)[turn % 30] });
  await first.close();
  const sizeBefore = statSync(file).size;

  clock.now += 5 * DAY;
  const ledger = await open();
  await expect.poll(() => onDisk(settings).includes("bygone")).toBe(false);
  expect(statSync(file).size).toBeLessThan(sizeBefore / 4);
  expect(await read(ledger, texts("current", 7)[7])).toContain("current");
  expect(onDisk(settings)).toContain("undo data");
  await ledger.prune({ changesBefore: clock.now });
  expect(onDisk(settings).includes("undo data")).toBe(false);
});

test("old content that lay among content still in use leaves no byte either", async () => {
  const { open, clock, settings } = machine();
  const ledger = await open();
  const textOf = (index) => `${index} ${`<age ${(index * 7) % 5}>`.repeat(1 + ((index * 31) % 60))}`;
  const texts = Array.from({ length: 2000 }, (_, index) => textOf(index));
  await keep(ledger, { ...texts });
  for (const age of [1, 2, 3, 4]) {
    clock.now = START + age;
    await keep(ledger, { ...texts.filter((text) => text.includes(`<age ${age}>`)) });
  }
  for (const age of [0, 1, 2, 3]) {
    await ledger.prune({ contentBefore: START + age + 1 });
    expect(onDisk(settings).split(`<age ${age}>`).length - 1).toBe(0);
  }
  expect(onDisk(settings)).toContain("<age 4>");
});
