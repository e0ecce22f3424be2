import type { Toolbox } from "../backends/backend.ts";
import { isEdit, type Step } from "../core/actions.ts";
import { GravlockError } from "../core/errors.ts";
import { declarationsOf, dialectOf } from "../dialects/index.ts";
import { type Assessment, type Ending, Gate, type GateOptions } from "../gate/gate.ts";
import { loadPolicy } from "../gate/load-policy.ts";
import type { Report } from "../gate/report.ts";
import type { GateScope } from "../gate/scope.ts";
import { requireWorkspace } from "../workspace/roots.ts";
import type { Visibility } from "../workspace/visibility.ts";
import type { Listener } from "./conversation/index.ts";
import { visibilityOf } from "./read-rules.ts";
import type { Run } from "./run.ts";

type Offer = Parameters<typeof declarationsOf>[1];

const USE_OFFERED = "Use only the functions that were offered.";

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

/** The gate as a backend sees it. A call beyond the offer is refused, since a model can name any tool. */
export function toolboxOf(
  gate: Gate,
  { runtime, trial }: Pick<Listener, "runtime" | "trial">,
  offer: Offer,
): Toolbox {
  const reading = {
    ...trial,
    dialect: dialectOf(runtime),
    admit: (step: Step) => requireOffered(step, offer),
  };
  // The CLIs work in the gate's folder. What the managed agent does by itself, it does at Google.
  const isHere = runtime.backend === "agy" || runtime.backend === "gemini";
  return {
    declarations: declarationsOf(reading.dialect, offer),
    async handle(call) {
      const handled = await gate.handle(call, reading);
      // The dialect's own advice lists names that were not offered, and that Google's sandbox would answer to.
      const error = `unknown_tool: There is no such function. ${USE_OFFERED}`;
      return handled.code === "unknown_tool" ? { ...handled, result: { error } } : handled;
    },
    observe: async (call, seen) => void (await gate.observe(call, reading, { ...seen, isHere })),
  };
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

function requireOffered(step: Step, offer: Offer): void {
  const isBeyond =
    step.kind === "command"
      ? offer !== "all"
      : step.kind === "file" && isEdit(step.action) && offer === "look";
  if (!isBeyond) return;
  const reason =
    offer === "look" ? "This call is read-only." : "Commands are not allowed in this approval mode.";
  throw new GravlockError("policy_denied", reason, USE_OFFERED);
}
