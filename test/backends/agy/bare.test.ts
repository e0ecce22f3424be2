import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { createAgyBackend } from "../../../src/backends/agy/index.ts";
import { errorOf, setUp, testHost, writeFiles } from "../../support/machine.ts";
import { turnOf } from "./set-up.ts";

const FLAGS = ["print", "input-format", "output-format", "conversation", "model", "settings"];
const envelope = (response, more = {}) => ({ conversation_id: "c1", status: "SUCCESS", response, ...more });
const print = (value) => `printf '%s\\n' '${JSON.stringify(value)}'`;
const result = (...fields) => print({ event: "result", result: envelope(...fields) });

/** An agy that is a few lines of shell, and so has none of the stand-in's good manners. */
function bareAgy(script, { waits = {} } = {}) {
  const host = testHost();
  const [path, tally] = ["agy", "runs"].map((name) => join(host.home, name));
  writeFiles(host.home, {
    runs: "",
    agy: `#!/bin/sh
case "$1" in
  --help) printf '  --%s  A flag\\n' ${FLAGS.join(" ")} >&2; exit;;
  --version) echo 1.5.10; exit;;
esac
printf x >>'${tally}'
${script}`,
  });
  chmodSync(path, 0o755);
  host.env.AGY_CLI_PATH = path;
  const backend = createAgyBackend({ ...setUp(host), keepWarm: false }, { silenceMs: 3_600_000, ...waits });
  onTestFinished(() => backend.close());
  return { ask: (...turn) => backend.run(turnOf(...turn)), runs: () => readFileSync(tally).length };
}

describe.skipIf(process.platform === "win32")("an agy that", () => {
  const long = "x".repeat(400_000);

  it("reads all of its input before it prints still answers a follow-up", async () => {
    const { ask } = bareAgy(`cat >/dev/null; ${result("Again")}`);
    expect((await ask("Hi", { conversation: "c1" })).text).toBe("Again");
  });

  it("reads all of its input before it prints still gets every part", async () => {
    const script = `cat >/dev/null; ${result("OK")}; ${result("OK")}; ${result("Read")}`;
    expect((await bareAgy(script, { waits: { silenceMs: 20 } }).ask(long)).text).toBe("Read");
  });

  it.each([
    ["none", ":"],
    ["only the first", result("OK")],
    [
      "the last but not the first",
      [result("", { status: "CANCELED" }), result("OK"), result("Read")].join(";"),
    ],
  ])("answers %s of the parts has failed", async (_, script) => {
    const { ask, runs } = bareAgy(`cat >/dev/null; ${script}`, { waits: { silenceMs: 20 } });
    expect(await errorOf(ask(long))).toMatchObject({ code: "backend_failed", partialText: undefined });
    expect(runs()).toBe(1);
  });

  it("fails a follow-up in a subagent does not have its narration taken for the answer", async () => {
    const step = (step_update) => print({ event: "step_update", step_update });
    const script = [
      step({ step_type: "agent_response", state: "DONE", text_delta: "I will delegate." }),
      step({ step_type: "subagent", state: "ACTIVE" }),
      result("I will delegate.", { status: "ERROR", error: "Individual quota reached." }),
    ];
    const { ask } = bareAgy(script.join(";"));
    expect((await errorOf(ask("Hi", { conversation: "c1" }))).code).toBe("quota_exhausted");
  });

  it("prints an envelope whatever was asked gives its response", async () => {
    const { ask, runs } = bareAgy(print(envelope("Hello")));
    expect([(await ask("Hi")).text, runs()]).toEqual(["Hello", 1]);
  });

  it("prints a blank envelope whatever was asked does not have it taken for plain text", async () => {
    const { ask, runs } = bareAgy(print(envelope("")));
    expect(await errorOf(ask("Hi"))).toMatchObject({
      code: "empty_answer",
      reason: expect.stringMatching(/^agy produced no output.*sent 3 times/s),
    });
    expect(runs()).toBe(3);
  });

  it.each([
    ["echo broken >&2; exit 7", "Command failed with exit code 7: broken"],
    ["exit 1", "Command failed with exit code 1: Unknown error"],
  ])("runs `%s` fails in gemini-mcp-tool's form", async (script, reason) => {
    expect((await errorOf(bareAgy(script).ask("Hi"))).reason).toContain(reason);
  });
});
