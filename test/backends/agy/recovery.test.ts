import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { cancelled } from "../../../src/core/errors.ts";
import { currentHost } from "../../../src/core/host.ts";
import { findExecutable } from "../../../src/system/executable.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { errorOf, writeFiles } from "../../support/machine.ts";
import { call, editing, NO_SANDBOX, turnOf, withAgy } from "./set-up.ts";

const ANSWER = 'Two "lines"\nof 世界 {';
const answer = () => ANSWER;
const formatsOf = (agy) =>
  agy.runs.map(({ argv }) => /--output-format=(\S+)/.exec(argv.join(" "))?.[1] ?? "text");

describe("odd output", () => {
  it.each([
    { banner: "A new version is out" },
    { rawNewlines: true },
    { ignoresFormat: true, version: "1.1.12" },
  ])("still gives the answer, from one run: %o", async (faults) => {
    const { ask, agy } = await withAgy(answer, { ...faults, records: [] });
    expect((await ask("Hi")).text).toBe(ANSWER);
    expect(agy.runs).toHaveLength(1);
  });
});

describe("an agy that prints nothing", () => {
  it.each(["transcript_full", "transcript", "db", "db-in-brain"])("is read from its %s", async (kind) => {
    const { ask, agy } = await withAgy(answer, { version: "1.0.4", mute: "always", records: [kind] });
    const { text, partial, notices } = await ask("Hi");
    expect({ text, partial }).toEqual({ text: ANSWER, partial: undefined });
    expect(notices.at(-1)).toContain("record");
    expect(agy.runs).toHaveLength(1);
  });

  it("is read after an unexplained exit, and by its folder when the log names no conversation", async () => {
    const { ask } = await withAgy(answer, { mute: "always", quietLog: true, ending: { exitCode: 1 } });
    expect((await ask("Hi")).text).toBe(ANSWER);
  });

  it("gives a cut record as partial, unless another is whole", async () => {
    const long = "word ".repeat(2000);
    const { ask, agy } = await withAgy(() => long, { mute: "always", records: ["transcript"] });
    expect((await ask("Hi")).partial).toContain("leaves out");
    agy.options.records = ["transcript", "db"];
    expect(await ask("Hi")).toMatchObject({ text: long, partial: undefined });
  });

  it("is asked again on each lower channel, and the reply says so", async () => {
    const { ask, agy } = await withAgy(answer, { mute: "in-json", records: [] });
    const { text, notices } = await ask("Hi");
    expect(formatsOf(agy)).toEqual(["stream-json", "json", "text"]);
    expect(text).toBe(ANSWER);
    expect(notices).toEqual([expect.stringContaining("sent 3 times")]);
  });

  it("is never sent a prompt twice that may have changed files", async () => {
    const faults = { mute: "in-json", records: [] };
    const edit = await withAgy(answer, faults);
    const unconfined = await withAgy(answer, { ...faults, version: "1.1.12", platform: NO_SANDBOX });
    await errorOf(edit.ask("Hi", { access: editing(edit.host).access }));
    await errorOf(unconfined.ask("Hi"));
    expect([edit.agy.runs.length, unconfined.agy.runs.length]).toEqual([1, 1]);
  });

  it("gives neither narration nor half an answer from a record", async () => {
    const narrates = inOrder(call("manage_task", {}, "Let me look."), ({ text }) =>
      text === "fail" ? { say: "Half", fail: "broken-stream" } : "",
    );
    const { ask } = await withAgy(narrates, {
      version: "1.0.4",
      mute: "always",
      quietLog: true,
      records: ["transcript_full", "db"],
    });
    expect((await errorOf(ask("Hi"))).code).toBe("empty_answer");
    expect((await errorOf(ask("fail"))).reason).toContain("stream ended unexpectedly");
  });

  it.each(["transcript_full", "db"])("never gives the last turn's answer from its %s", async (kind) => {
    const { ask, agy, host } = await withAgy(answer, {
      mute: "always",
      records: [kind],
    });
    const { conversation } = await ask("Hi");
    agy.options.records = [];
    const data = join(host.home, ".gemini/antigravity-cli");
    const files = [
      `conversations/${conversation}.db`,
      `brain/${conversation}/.system_generated/logs/${kind}.jsonl`,
    ];
    const soon = new Date(Date.now() + 60_000);
    for (const file of files.map((name) => join(data, name)).filter(existsSync)) utimesSync(file, soon, soon);
    expect((await errorOf(ask("Hi", { conversation }))).code).toBe("empty_answer");
  });

  it("never gives the answer of another server that finished meanwhile", async () => {
    const { ask, another } = await withAgy(
      async ({ text }) =>
        text === "B"
          ? "B's answer"
          : another()
              .run(turnOf("B"))
              .then(() => ""),
      { version: "1.0.4", mute: "always", quietLog: true },
    );
    expect((await errorOf(ask("A"))).code).toBe("empty_answer");
  });

  it("survives records that are damaged", async () => {
    const { ask, host, events } = await withAgy(
      async () => {
        await expect.poll(() => events.length).toBeGreaterThan(0);
        const data = join(host.home, ".gemini/antigravity-cli");
        const { id } = events.findLast(({ type }) => type === "conversation");
        writeFiles(data, { [`conversations/${id}.db`]: "not a database" });
        mkdirSync(join(data, "brain", id, ".system_generated/logs/transcript.jsonl"), { recursive: true });
        return "";
      },
      { records: [] },
    );
    expect((await errorOf(ask("Hi"))).code).toBe("empty_answer");
  });
});

describe.runIf(findExecutable("script", currentHost()))("a pseudo-terminal", () => {
  const faults = { version: "1.0.5", mute: "without-terminal", records: [] };

  it("is used only when asked for", async () => {
    const { ask } = await withAgy(answer, faults);
    expect((await errorOf(ask("Hi"))).remedy).toContain("AGY_MCP_PTY=1");
  });

  it("gives clean text, and passes every word on as it is", async () => {
    const { ask, agy, host } = await withAgy(({ text }) => text, { ...faults, env: { AGY_MCP_PTY: "1" } });
    const prompt = `it's $(id) "quoted"\n${"long ".repeat(2000)}`;
    expect((await ask(prompt)).text).toBe(prompt);

    const folder = join(editing(host).folder, `it's a "$HOME" \`stage\``);
    mkdirSync(folder);
    await ask("Hi", { access: { ...editing(host).access, folder } });
    expect(agy.runs.at(-1).argv).toContain(`--add-dir=${folder}`);
  });
});

describe("a build before 1.1.8", () => {
  it("runs one call at a time, and never starts one that was cancelled in the queue", async () => {
    const cancel = new AbortController();
    let running = 0;
    let most = 0;
    const { ask, agy } = await withAgy(
      async ({ text }) => {
        most = Math.max(most, ++running);
        cancel.abort(cancelled());
        await queued;
        running--;
        return text;
      },
      { version: "1.0.5" },
    );
    const first = ask("one");
    const queued = errorOf(ask("cancelled", { signal: cancel.signal }));
    await Promise.all([first, ask("two")]);
    expect((await queued).code).toBe("cancelled");
    expect(agy.runs.map(({ messages }) => messages[0])).toEqual(["one", "two"]);
    expect(most).toBe(1);
  });
});
