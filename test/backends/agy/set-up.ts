import { onTestFinished } from "vitest";
import { createAgyBackend } from "../../../src/backends/agy/index.ts";
import { startAgy } from "../../stand-ins/agy/index.ts";
import { ampleAllowance } from "../../support/allowance.ts";
import { folderWith, setUp, testHost } from "../../support/machine.ts";

/** A platform on which gravlock has no OS sandbox, and which is POSIX in every other way. */
export const NO_SANDBOX = process.platform === "win32" ? "win32" : "freebsd";

/** A stand-in agy on a machine of its own, and a backend that finds it. */
export async function withAgy(
  model,
  { env = {}, platform = process.platform, keepWarm = false, waits = {}, ...options } = {},
) {
  const machine = testHost({ files: { "app.txt": "one\n" }, platform });
  const agy = await startAgy(model, { home: machine.home, ...options });
  onTestFinished(() => agy.close());
  const host = { ...machine, env: { ...machine.env, ...agy.env, ...env } };
  const another = () => {
    const backend = createAgyBackend({ ...setUp(host), keepWarm }, waits);
    onTestFinished(() => backend.close());
    return backend;
  };
  const backend = another();
  const events = [];
  const ask = (text, more = {}) =>
    backend.run(turnOf(text, { onEvent: (event) => events.push(event), ...more }));
  return { agy, host, backend, another, ask, events };
}

export function turnOf(text, more = {}) {
  const signal = new AbortController().signal;
  const limits = { signal, timeoutMs: 2_700_000, allowance: ampleAllowance("agy") };
  return { text, media: [], access: { kind: "none" }, ...limits, onEvent() {}, ...more };
}

/** Edit access to a new stage, and the calls that get reported. */
export function editing(host, approval = "default") {
  const observed = [];
  const tools = { declarations: [], observe: async (call, seen) => void observed.push({ ...call, ...seen }) };
  const folder = folderWith({ "app.txt": "one\n" });
  return { observed, folder, access: { kind: "edit", folder, workspace: host.cwd, approval, tools } };
}

export const call = (name, args, say = undefined) => ({ say, call: { name, args } });
export const never = () => new Promise(() => {});
