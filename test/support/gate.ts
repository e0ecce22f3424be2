import { onTestFinished } from "vitest";
import { loadSettings } from "../../src/core/settings.ts";
import { concludeRun, gateFor, scopeOf } from "../../src/runs/gate.ts";
import { Run } from "../../src/runs/run.ts";
import { Services } from "../../src/runs/services.ts";
import { testHost } from "./machine.ts";

/** A process's services on that machine, closed after the test. */
export function servicesOf(host) {
  const services = new Services(host, loadSettings(host));
  onTestFinished(() => services.close());
  return services;
}

/** A real gate with a real ledger, in this process. `scope` replaces parts of what it works with. */
export async function testGate({
  files = {},
  host = testHost({ files }),
  policy = undefined,
  scope = {},
  dialect = "antigravity-2026-09",
  ...options
} = {}) {
  const run = new Run(servicesOf(host), { kind: "test", workspace: host.cwd });
  await run.start();
  const gate = await gateFor(
    run,
    { mode: "stage", ...options },
    { ...(await scopeOf(run, policy)), ...scope },
  );
  onTestFinished(() => run.end());
  const handle = (name, args) => gate.handle({ name, args }, { dialect });
  return {
    host,
    run,
    gate,
    ledger: run.ledger,
    handle,
    replace: (path, old, now, more = {}) =>
      handle("replace_file_content", {
        TargetFile: path,
        TargetContent: old,
        ReplacementContent: now,
        ...more,
      }),
    write: (path, text) => handle("write_to_file", { TargetFile: path, CodeContent: text, Overwrite: true }),
    command: (line, more = {}) => handle("code_execution", { command: line, ...more }),
    finish: (command = undefined) =>
      concludeRun(run, gate, {
        agentStatus: "completed",
        check: command && { command, chosenBy: "command line" },
      }),
  };
}
