import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadSettings } from "../../../src/core/settings.ts";
import { Services } from "../../../src/runs/services.ts";
import { work } from "../../../src/tasks/worker/index.ts";
import { startEnvironment } from "../../stand-ins/gemini-worker/index.ts";
import { testHost } from "../../support/machine.ts";

const QUICK = {
  ...{ heartbeatMs: 40, leaseMs: 15_000, backoffMs: 5, reconnects: 3 },
  ...{ pollMs: 10, maxPollMs: 60_000, quietMs: 60_000, graceMs: 20_000 },
};

export const eventually = (read) => expect.poll(read, { interval: 15 });

export const write = (path, content) => [
  "write_to_file",
  { TargetFile: `/workspace/${path}`, CodeContent: content, Overwrite: true },
];
export const append = (path, content) => [
  "write_to_file",
  { TargetFile: `/workspace/${path}`, CodeContent: content, Append: true },
];
export const view = (path) => ["view_file", { AbsolutePath: `/workspace/${path}` }];
export const bash = (command) => ["execute_bash", { command }];
/** Notes that it ran, and then waits for `release`. */
export const HELD = bash("sh hold.sh");

const FILES = {
  "a.txt": "old\n",
  "hold.sh": "echo ran >> runs.txt\nwhile [ ! -e go ]; do sleep 0.05; done\nrm go\necho released\n",
};

/** A machine with a workspace, and the environment that its workers serve. */
export async function rig({ server = {}, files = {}, policy = {}, env = {} } = {}) {
  const google = await startEnvironment(server);
  onTestFinished(() => google.close());
  // For machines with no OS sandbox.
  const commands = [{ prefix: ["sh", "cat", "env", "rm"], decision: "allow" }];
  const host = testHost({
    files: { ...FILES, ...files },
    env: { ...google.env, ...env },
    config: { policy: { commands, ...policy } },
  });
  const holding = () => {
    const found = readdirSync(host.tmp, { recursive: true }).filter((path) => path.endsWith("runs.txt"));
    return found
      .map((path) => join(host.tmp, path, ".."))
      .find((stage) => existsSync(join(stage, "hold.sh")));
  };
  return {
    google,
    host,
    read: (path) => readFileSync(join(host.cwd, path), "utf8"),
    untilHeld: () => eventually(holding).toBeDefined(),
    release: () => writeFileSync(join(holding(), "go"), ""),
    worker: (options) => startWorker(host, options),
  };
}

function startWorker(host, { timings = {}, ...request } = {}) {
  const services = new Services(host, loadSettings(host));
  const [stopping, now] = [new AbortController(), new AbortController()];
  const [verdicts, lines] = [[], []];
  const listeners = { onVerdict: (verdict) => verdicts.push(verdict), onStatus: (line) => lines.push(line) };
  const done = work(
    {
      workspace: host.cwd,
      mode: "stage",
      stop: stopping.signal,
      stopNow: now.signal,
      ...listeners,
      ...request,
    },
    services,
    { ...QUICK, ...timings },
  );
  const settled = done.catch(() => {});
  onTestFinished(async () => {
    stopping.abort();
    now.abort();
    await settled;
    await services.close();
  });
  let taken = 0;
  return {
    ...{ services, verdicts, lines, done },
    stop() {
      stopping.abort();
      return done;
    },
    async verdict() {
      await eventually(() => verdicts.length).toBeGreaterThan(taken);
      return verdicts[taken++];
    },
  };
}

/** A whole interaction: these calls, one after another, and then its end. */
export async function play(google, worker, ...calls) {
  const agent = google.start();
  const results = [];
  for (const call of calls) results.push(await agent.call(...call));
  agent.end();
  return { ...(await worker.verdict()), results };
}
