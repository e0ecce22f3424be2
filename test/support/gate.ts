import { onTestFinished } from "vitest";
import { loadSettings } from "../../src/core/settings.ts";
import { gateFor, scopeOf } from "../../src/runs/gate.ts";
import { Judge } from "../../src/runs/judge.ts";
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
  scope: overrides = {},
  dialect = "antigravity-2026-09",
  ...options
} = {}) {
  const run = new Run(servicesOf(host), { kind: "test", workspace: host.cwd });
  await run.start();
  const scope = { ...(await scopeOf(run, policy)), ...overrides };
  const gate = await gateFor(run, { mode: "stage", ...options }, scope);
  onTestFinished(() => run.end());
  const handle = (name, args) => gate.handle({ name, args }, { dialect });
  return {
    host,
    run,
    scope,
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
    async finish(command = undefined) {
      const judge = new Judge(run, scope, command && { command, chosenBy: "command line" });
      return judge.conclude(await judge.assess(await gate.work(), { agentStatus: "completed" }));
    },
  };
}
