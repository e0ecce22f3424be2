import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { hashOf } from "../../src/ledger/chain.ts";
import { verifyChain } from "../../src/ledger/verify.ts";
import { call, exported, machine, tamper } from "./ledgers.ts";

async function fourEvents() {
  const { open, file } = machine();
  const ledger = await open();
  for (const index of [1, 2, 3, 4])
    await ledger.events.append("r", call("result", index), { diff: `${index}` });
  return { ledger, file, entries: await exported(ledger) };
}

const rehashed = ({ hash: _, ...fields }) => ({ ...fields, hash: hashOf(fields) });
const problemsOf = async (entries) => (await verifyChain(entries)).problems;

test("the hash is SHA-256 of canonical JSON", () => {
  const canonical = '{"10":[true,null],"9":"é\\n","B":1,"a":{"x":0,"y":0.5}}';
  const fields = { a: { y: 0.5, x: -0 }, B: 1, 9: "é\n", 10: [true, null] };
  expect(hashOf(fields)).toBe(createHash("sha256").update(canonical).digest("hex"));
});

test.each([
  ["an altered event", (all) => all.with(1, { ...all[1], at: 0 }), ["Event 2 was altered"]],
  ["an added field", (all) => all.with(1, { ...all[1], note: "" }), ["Event 2 was altered"]],
  [
    "a replaced event",
    (all) => all.with(1, rehashed({ ...all[1], at: 0 })),
    ["Event 3 does not follow from event 2"],
  ],
  [
    "a replaced last event",
    (all) => all.with(3, rehashed({ ...all[3], at: 0 })),
    ["head does not match event 4"],
  ],
  ["the first event removed", (all) => all.slice(1), ["Event 1 is missing before event 2"]],
  ["middle events removed", (all) => all.toSpliced(1, 2), ["Events 2 to 3 are missing before event 4"]],
  ["the last event removed", (all) => all.toSpliced(3, 1), ["Event 4 is missing from the end"]],
  ["every event removed", (all) => all.slice(4), ["Events 1 to 4 are missing from the end"]],
  [
    "two events swapped",
    (all) => all.with(1, all[2]).with(2, all[1]),
    ["Event 2 is missing", "Event 2 is out of order"],
  ],
  ["an event twice", (all) => all.toSpliced(1, 0, all[1]), ["Event 2 is out of order: it is entry 3"]],
  ["a malformed event", (all) => all.with(2, "{"), ["Entry 3, where event 3 belongs, is malformed"]],
  ["a stray entry", (all) => all.toSpliced(2, 0, null), ["Entry 3, where event 3 belongs, is malformed"]],
  ["a missing head", (all) => all.slice(0, 4), ["The head is missing, so events after number 4"]],
  ["an event after the head", (all) => [...all, all[0]], ["Entry 6 comes after the head"]],
  ["an empty file", () => [], ["The head is missing"]],
])("finds %s", async (_, spoil, expected) => {
  const { entries } = await fourEvents();
  expect(await problemsOf(spoil(entries))).toEqual(expected.map((words) => expect.stringContaining(words)));
});

test.each([
  ["update events set body = replace(body, 'executed', 'refused') where seq = 2", "Event 2 was altered"],
  ["update events set body = '{' where seq = 2", "where event 2 belongs, is malformed"],
  ["delete from events where seq = 4", "Event 4 is missing from the end"],
  ["update ledger set seq = 3", "The head is at event 3, but the events go on to 4"],
])("finds what was done to the database: %s", async (sql, words) => {
  const { ledger, file } = await fourEvents();
  await tamper(file, sql);
  expect(await problemsOf(ledger.events.export())).toEqual([expect.stringContaining(words)]);
});

test("a removed last event is still missed after more are added", async () => {
  const { ledger, file } = await fourEvents();
  await tamper(file, "delete from events where seq = 4");
  await ledger.events.append("r", call("result"));
  expect(await problemsOf(ledger.events.export())).toEqual(["Event 4 is missing before event 5."]);
});

test("any other value in any field is a problem, and never a crash", async () => {
  const { entries } = await fourEvents();
  const fields = fc.constantFrom(...Object.keys(entries[0]), "head", "__proto__");
  const spoiled = fc.asyncProperty(fc.nat(4), fields, fc.jsonValue(), async (index, field, value) => {
    fc.pre(JSON.stringify(entries[index][field]) !== JSON.stringify(value));
    expect(await problemsOf(entries.with(index, { ...entries[index], [field]: value }))).not.toEqual([]);
  });
  await fc.assert(spoiled, { seed: 11, numRuns: 300 });
  const deep = JSON.parse(`${"[".repeat(100_000)}${"]".repeat(100_000)}`);
  expect(await problemsOf(entries.with(0, { ...entries[0], deep }))).toHaveLength(1);
});

test("a file full of faults lists the first hundred and counts the rest", async () => {
  const problems = await problemsOf(Array(1500).fill(7));
  expect(problems.slice(100)).toEqual([
    "1,400 more problems not listed.",
    expect.stringContaining("head is missing"),
  ]);
});

test("an endless stream of nonsense is given up on", async () => {
  function* endless() {
    for (;;) yield "y";
  }
  expect((await verifyChain(endless())).problems.at(-1)).toBe(
    "Reading stopped at entry 10100, after too many problems.",
  );
});
