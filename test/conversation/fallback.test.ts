import { expect, onTestFinished, test } from "vitest";
import { perform } from "../../src/runs/run.ts";
import { ask } from "../../src/tasks/ask/index.ts";
import { startAgy } from "../stand-ins/agy/index.ts";
import { servicesOf } from "../support/gate.ts";
import { connect, gravlock } from "../support/in-process.ts";
import { hostWith } from "../support/product.ts";

const noPro = ({ model }) => (/pro|neon|carbon|argon/.test(model) ? { fail: "quota" } : `from ${model}`);
const asked = (host, question = {}, services = servicesOf(host)) =>
  perform(services, { kind: "ask", workspace: host.cwd }, (run) => ask({ prompt: "hi", ...question }, run));

test.each(["api", "agy", "gemini"])(
  "on %s, Flash answers when Pro's quota is gone, and the caller is told",
  async (backend) => {
    const { host } = await hostWith(backend, noPro);
    const { text, isError } = await (await connect(host)).call("ask-gemini", {
      prompt: "hi",
      model: "gemini-2.5-pro",
    });
    expect(isError).toBe(false);
    expect(text).toMatch(/^⚠️ Fell back to .* failed with quota_exhausted/m);
    expect(text).toMatch(
      /Gemini response:\nfrom \S*(flash|hydrogen)\S*\n\nbackend: \w+ \| model: \S*(flash|hydrogen)/,
    );
  },
);

test.each(["api", "agy", "gemini"])(
  "on %s, an old name means a current model of its class, with a notice",
  async (backend) => {
    const { host, requests } = await hostWith(backend, () => "ok");
    expect((await asked(host, { model: "gemini-2.5-pro" })).notices.join()).toContain(
      '"gemini-2.5-pro" was taken to mean',
    );
    expect(requests[0].model).toMatch(/^(?!gemini-2).*(pro|neon|carbon|argon)/);
  },
);

test("the reset time is remembered by other processes, until it has passed", async () => {
  const { host, requests } = await hostWith("api", noPro);
  await asked(host, { model: "pro" });
  const second = await asked(host, { model: "pro" });
  expect(second.notices.join()).toMatch(/out of quota or capacity until \d{4}-/);
  await asked({ ...host, now: () => new Date(Date.now() + 2 * 3_600_000) }, { model: "pro" });
  expect(requests.map(({ model }) => /pro|flash/.exec(model)[0])).toEqual([
    "pro",
    "flash",
    "flash",
    "pro",
    "flash",
  ]);
});

test("a model that is resting is still tried when nothing else is left", async () => {
  const moves = [{ fail: "quota" }, "back"];
  const { host } = await hostWith("api", () => moves.shift());
  expect((await asked(host)).error.code).toBe("quota_exhausted");
  expect(await asked(host)).toMatchObject({ result: { text: "back" }, notices: [] });
});

test("it goes down the user's models, and then their backends", async () => {
  const env = { GRAVLOCK_MODEL: "gemini-4-neon, gemini-4-hydrogen", GRAVLOCK_BACKEND: "gemini,api,agy" };
  const { host, requests } = await hostWith("api", () => ({ fail: "quota" }), { env });
  const agy = await startAgy(() => "from agy", { home: host.home });
  host.env = { ...agy.env, ...host.env, AGY_CLI_PATH: agy.path };
  const { result, notices } = await asked(host).finally(() => agy.close());
  expect(requests.map(({ model }) => model)).toEqual(["gemini-4-neon", "gemini-4-hydrogen"]);
  expect(result).toMatchObject({ backend: "agy" });
  expect(notices.join()).toMatch(/gemini failed with not_installed.*neon failed.*hydrogen failed/);
});

/** A machine with the API and agy both, each played by `model`. */
async function withBoth(model, env) {
  const { host } = await hostWith("api", model);
  const agy = await startAgy(model, { home: host.home });
  onTestFinished(() => agy.close());
  host.env = { ...agy.env, ...host.env, AGY_CLI_PATH: agy.path, ...env };
  return host;
}

test("a model that only a later backend has is answered there", async () => {
  const host = await withBoth(() => "ok", { GRAVLOCK_BACKEND: "agy,api" });
  expect(await asked(host, { model: "gemini-4-carbon" })).toMatchObject({
    result: { backend: "api", model: "gemini-4-carbon" },
    notices: [expect.stringContaining("agy failed with unknown_model")],
  });
});

test("a name in the user's list that this backend lacks is passed over", async () => {
  const env = { GRAVLOCK_MODEL: "claude-opus-5-5-high,gemini-4-hydrogen" };
  const onlyGemini = ({ model }) => (model.startsWith("gemini") ? "ok" : { fail: "unknown-model" });
  const { host } = await hostWith("api", onlyGemini, { env });
  expect(await asked(host)).toMatchObject({
    result: { model: "gemini-4-hydrogen" },
    notices: [expect.stringContaining("claude-opus-5-5-high failed with unknown_model")],
  });
});

test("when nothing answers, the error is the quota and not the missing stand-by", async () => {
  const env = { GRAVLOCK_BACKEND: "api,gemini" };
  const { host } = await hostWith("api", () => ({ fail: "quota" }), { env });
  expect(await asked(host)).toMatchObject({
    error: { code: "quota_exhausted" },
    notices: [expect.stringContaining("gemini failed with not_installed")],
  });
});

test("it never moves to a backend that the user did not list", async () => {
  const { host, requests } = await hostWith("api", () => "from api");
  const agy = await startAgy(() => ({ fail: "quota" }), { home: host.home });
  host.env = { ...host.env, ...agy.env, GRAVLOCK_BACKEND: "" };
  expect((await asked(host).finally(() => agy.close())).error.code).toBe("quota_exhausted");
  expect(requests).toEqual([]);
});

test("where the model cannot be chosen there is a notice, and no fallback", async () => {
  const moves = ["ok"];
  const { host, requests } = await hostWith("agy", () => moves.shift() ?? { fail: "quota" }, {
    faults: { version: "1.0.5" },
  });
  expect((await asked(host, { model: "pro" })).notices.join()).toContain('The model "pro" was not applied');
  expect((await asked(host, { model: "pro" })).error.code).toBe("quota_exhausted");
  expect(requests).toHaveLength(2);
});

test("a wrong name gets the nearest valid ones, and costs no call", async () => {
  const { host, requests } = await hostWith("agy", () => "ok");
  expect(await gravlock(host, ["ask", "hi", "--model", "gemini-4-hydrogn"])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/unknown_model: .*nearest names are gemini-4-hydrogen/),
  });
  expect(requests).toEqual([]);
});

test("a retirement gives one notice in the 14 days before it, and explains failures after it", async () => {
  const moves = ["ok", "ok", "ok", { fail: "bad-key" }];
  const { host } = await hostWith("agent", () => moves.shift(), {
    env: { GRAVLOCK_AGENT: "antigravity-preview-05-2026" },
  });
  let today = "2026-09-20";
  const services = servicesOf({ ...host, now: () => new Date(today) });
  expect((await asked(host, {}, services)).notices).toEqual([]);
  today = "2026-09-21";
  expect((await asked(host, {}, services)).notices).toEqual([
    expect.stringContaining("retires the agent antigravity-preview-05-2026 on 2026-10-05"),
  ]);
  expect((await asked(host, {}, services)).notices).toEqual([]);
  today = "2026-10-05";
  expect((await asked(host, {}, services)).error.message).toContain("Google retired the agent");
});
