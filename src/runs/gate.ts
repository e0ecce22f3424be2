import { type Assessment, type Ending, Gate, type GateOptions } from "../gate/gate.ts";
import type { Report } from "../gate/report.ts";
import type { GateScope } from "../gate/scope.ts";
import { requireWorkspace } from "../workspace/roots.ts";
import type { Visibility } from "../workspace/visibility.ts";
import { loadPolicy } from "./load-policy.ts";
import type { Run } from "./run.ts";
import { visibilityOf } from "./visibility.ts";

/** What the gate needs of a run. `extraPolicy` is a library caller's. */
export async function scopeOf(run: Run, extraPolicy?: unknown): Promise<GateScope> {
  const { services, signal } = run;
  const { system, settings } = services;
  const workspace = requireWorkspace(run.workspace);
  const policy = loadPolicy(services, { workspace, roots: run.roots }, extraPolicy);
  const visibility = await visibilityOf(run, workspace, { policy });
  const elsewhere = new Map<string, Promise<Visibility>>();
  return {
    run: run.id,
    workspace,
    policy,
    ledger: run.requireLedger(),
    system,
    settings,
    secrets: await services.secrets(run),
    visibility,
    visibilityAt(folder) {
      const known = elsewhere.get(folder) ?? visibilityOf({ services, workspace: folder, signal }, folder);
      elsewhere.set(folder, known);
      return known;
    },
    isHidden: (path) => visibility.whyWithheld(path) !== undefined,
    sandbox: () => services.sandbox().then((probed) => ("wrap" in probed ? probed : undefined)),
    signal,
    nextCall: () => run.nextCall(),
    notify: (...notices) => run.notify(...notices),
  };
}

/** Opens a gate that closes when the run ends. */
export async function gateFor(run: Run, options: GateOptions, scope?: GateScope): Promise<Gate> {
  if (options.mode === "stage") run.status("Copying the workspace");
  const gate = await Gate.open(scope ?? (await scopeOf(run)), options);
  run.atEnd(() => gate.close());
  return gate;
}

/** Stores the run's change, and puts its verdict on record. */
export async function concludeRun(run: Run, gate: Gate, ending: Ending, last?: Assessment): Promise<Report> {
  const { recordComplete, ...report } = await gate.conclude(ending, last);
  const { agentStatus, delivery, reason, verify } = report;
  run.conclude({
    agentStatus: agentStatus ?? undefined,
    delivery: delivery ?? undefined,
    reason,
    code: ending.error?.code,
    verify: verify ? { command: verify.command, passed: verify.passed } : undefined,
    evidenceComplete: recordComplete,
  });
  return { ...report, notices: run.notices };
}
