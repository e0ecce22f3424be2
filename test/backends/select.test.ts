import { expect, onTestFinished, test } from "vitest";
import { checkTerms, selectBackends } from "../../src/backends/select.ts";
import { startAgy } from "../stand-ins/agy/index.ts";
import { startGeminiCli } from "../stand-ins/gemini-cli/index.ts";
import { servicesOf } from "../support/gate.ts";
import { connect } from "../support/in-process.ts";
import { errorOf, testHost } from "../support/machine.ts";
import { hostWith } from "../support/product.ts";

async function machineWith({ agy = undefined, key = false, gemini = false }) {
  const host = testHost();
  const standIns = [
    agy && (await startAgy(() => "", { home: host.home, signIn: agy })),
    gemini && (await startGeminiCli(() => "", { home: host.home })),
  ].filter(Boolean);
  for (const standIn of standIns) {
    onTestFinished(() => standIn.close());
    Object.assign(host.env, standIn.env);
  }
  Object.assign(host.env, { GRAVLOCK_BACKEND: "" }, key && { GEMINI_API_KEY: "dummy" });
  return { backends: servicesOf(host).backends, standIns };
}

test.each([
  [{ agy: "api-key", gemini: true }, "2026-06-18", "agy"],
  [{ agy: "cloud", key: true }, "2026-06-18", "agy"],
  [{ agy: "google", key: true }, "2026-06-18", "api"],
  [{ key: true, gemini: true }, "2026-06-18", "api"],
  [{ agy: "api-key", gemini: true }, "2026-06-17T23:59:59Z", "gemini"],
])("with %j on %s it takes %s alone", async (machine, day, name) => {
  const { backends } = await machineWith(machine);
  expect((await selectBackends([], backends, new Date(day))).names).toEqual([name]);
});

test("agy on a personal sign-in is never run by default, and the error explains why", async () => {
  const { backends, standIns } = await machineWith({ agy: "google" });
  expect((await errorOf(selectBackends([], backends, new Date()))).message).toMatch(
    /suspend the account.*GRAVLOCK_BACKEND=agy.*GEMINI_API_KEY/s,
  );
  expect((await errorOf(checkTerms(await backends.get("agy"), ["api"]))).code).toBe("no_backend");
  expect(standIns[0].runs).toEqual([]);
});

test("when the user names it, the first reply alone carries the warning", async () => {
  const { host } = await hostWith("agy", () => "ok", { faults: { signIn: "google" } });
  const { call } = await connect(host);
  expect((await call("ask-gemini", { prompt: "hi" })).text).toMatch(
    /^⚠️ .*suspend the account.*\n\nGemini response:\nok/,
  );
  expect((await call("ask-gemini", { prompt: "hi" })).text).toMatch(/^Gemini response:\nok/);
});
