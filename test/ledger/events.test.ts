import fc from "fast-check";
import { expect, test } from "vitest";
import { sha256 } from "../../src/core/digest.ts";
import { verifyChain } from "../../src/ledger/verify.ts";
import { errorOf } from "../support/machine.ts";
import { call, exported, onEveryStore, START } from "./ledgers.ts";

onEveryStore((open) => {
  test("events of all runs form one chain, which holds digests and no raw content", async () => {
    const { ledger } = await open();
    await ledger.events.append("a", call("intent"), { call: "raw words" });
    await ledger.events.append("b", call("intent", 1, { path: undefined }));
    const [first, second, head] = await exported(ledger);
    const fields = {
      seq: 1,
      at: START,
      run: "a",
      body: call("intent"),
      content: { call: sha256("raw words") },
    };
    expect(first).toEqual({ ...fields, previous: "0".repeat(64), hash: second.previous });
    expect(head).toEqual({ head: { seq: 2, hash: second.hash } });
    expect(await ledger.events.of("b")).toEqual([second]);
    expect(await ledger.events.content(first, "call")).toBe("raw words");
  });

  test("an empty ledger verifies", async () => {
    const { ledger } = await open();
    expect(await verifyChain(ledger.events.export())).toEqual({ events: 0, problems: [] });
  });

  test("appends made at once keep their order, and an export of many pages verifies while more arrive", async () => {
    const { ledger } = await open();
    const indexes = Array.from({ length: 520 }, (_, index) => index + 1);
    const contentOf = (index) => (index % 50 === 0 ? { diff: `${index}` } : {});
    await Promise.all(
      indexes.map((index) => ledger.events.append("r", call("shadow", index), contentOf(index))),
    );
    expect((await ledger.events.of("r")).map(({ body }) => body.index)).toEqual(indexes);
    async function* whileWriting() {
      for await (const entry of ledger.events.export()) {
        if (entry.seq % 100 === 1) await ledger.events.append("late", call("result"));
        yield entry;
      }
    }
    expect(await verifyChain(whileWriting())).toEqual({ events: 520, problems: [] });
  });

  test("a call is found by its ids in any run, however long or odd they are", async () => {
    const { ledger } = await open();
    const long = "x".repeat(10_000);
    const callIds = ["c", `${long}1`, `${long}2`, "c\0", "c\ud800", "c\ufffd"];
    for (const callId of callIds)
      await ledger.events.append("a", call("intent", 1, { interaction: "i", callId }));
    await ledger.events.append("b", call("result", 1, { interaction: "i", callId: "c" }));
    await ledger.events.append("b", call("result", 1, { interaction: "j", callId: "c" }));
    const found = await Promise.all(callIds.map((callId) => ledger.events.ofCall("i", callId)));
    expect(found.map((events) => events.map(({ seq }) => seq))).toEqual([[1, 7], [2], [3], [4], [5], [6]]);
  });

  test("long facts are cut in plain sight, and raw content is not", async () => {
    const { ledger } = await open();
    const long = "🙂".repeat(500_000);
    await ledger.events.append("r", call("result", 1, { name: long, faults: Array(1000).fill("f") }), {
      long,
    });
    const [event] = await ledger.events.of("r");
    const { body } = event;
    expect(body.name).toBe(`${"🙂".repeat(2028)} [995,944 characters left out]`);
    expect(body.faults).toEqual([...Array(99).fill("f"), "[901 items left out]"]);
    expect((await ledger.events.content(event, "long")) === long).toBe(true);
  });

  test("no text breaks the store or the chain", async () => {
    const { ledger } = await open();
    const unit = fc.constantFrom(
      "\0",
      "\ud800",
      "\udc00",
      "\ufeff",
      "\u2028",
      "\\",
      '"',
      "'",
      "$1",
      "?",
      "é",
      "\n",
    );
    const texts = ["", ...fc.sample(fc.string({ unit, minLength: 1 }), { seed: 3, numRuns: 25 })];
    for (const [index, text] of texts.entries()) {
      const id = `${index}${text}`;
      await ledger.runs.start({ id, kind: text, workspace: text, runtime: text }, { [text]: text });
      await ledger.events.append(id, call("shadow", 1, { name: text, runtime: text, agrees: true }));
      await ledger.runs.finish(id, { status: "error", reason: text, agentStatus: text }, text);
      const run = await ledger.runs.get(id);
      expect(run.reason).toBe(text.toWellFormed().replaceAll("\0", "\ufffd"));
      expect(await ledger.runs.content(run, "result")).toBe(text.toWellFormed());
      expect(await ledger.events.of(id)).toHaveLength(3);
    }
    const lines = (await exported(ledger)).map((entry) => Buffer.from(JSON.stringify(entry)).toString());
    expect(await verifyChain(lines.map((line) => JSON.parse(line)))).toEqual({ events: 78, problems: [] });
  });

  test("closing finishes what was asked for, and refuses what comes after", async () => {
    const { ledger } = await open();
    const appended = ledger.events.append("r", call("intent"), { call: "{}" });
    await ledger.close();
    await appended;
    expect(await errorOf(ledger.events.of("r"))).toMatchObject({
      code: "ledger_unavailable",
      reason: expect.stringContaining("is closed"),
    });
  });
});
