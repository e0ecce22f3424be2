import { refusalOf } from "../changes/judge.ts";
import type { Check } from "../checks/check.ts";
import type { CheckVerdict } from "../checks/check-verdict.ts";
import type { Checker } from "../checks/checker.ts";
import type { FileChange } from "../core/change.ts";
import { GravlockError } from "../core/errors.ts";
import { judge } from "../policy/index.ts";
import { stageFor } from "./places/staged.ts";
import type { Recorder } from "./record.ts";
import type { GateScope } from "./scope.ts";

/** Refuses a check that a calling model chose, unless policy would let an agent run it. */
export async function admitCheck({ command, chosenBy }: Check, scope: GateScope): Promise<void> {
  if (chosenBy !== "caller") return;
  const decision = judge(scope.policy, {
    kind: "command",
    command,
    sandboxed: Boolean(await scope.sandbox()),
  });
  if (decision.verdict === "allow") return;
  const { code, reason } = refusalOf(decision);
  const remedy = "Name another check, or have the user set `verify` for this workspace in their config.json.";
  throw new GravlockError(code, `The verify command cannot run. ${reason}`, remedy);
}

/**
 * The check runs on stages of its own. So what it writes is no part of the change, and nothing that the agent
 * left beside the change can make it pass.
 */
export async function checkerFor(
  check: Check,
  scope: GateScope,
  { ground, isStaged }: { ground?: readonly FileChange[]; isStaged?: boolean } = {},
): Promise<Checker> {
  const [{ Checker }, sandbox] = await Promise.all([import("../checks/checker.ts"), scope.sandbox()]);
  if (!sandbox) scope.notify("No OS sandbox works here, so the check ran unconfined.");
  // A calling model's command would be a way to read them.
  const withHidden = check.chosenBy !== "caller";
  return new Checker(check, {
    ...scope,
    sandbox,
    ground,
    values: scope.ledger.values,
    prefix: scope.policy.testPrefix,
    isHidden: check.isReadByModel ? scope.isHidden : undefined,
    openStage: (signal, head) =>
      stageFor({ ...scope, signal }, { isShared: true, withHidden, history: { head, isStaged } }),
  });
}

export async function recordCheck(
  judgement: CheckVerdict,
  scope: GateScope,
  recorder: Recorder,
): Promise<void> {
  const { command, chosenBy, passed, exitCode, tests } = judgement.report;
  scope.notify(...judgement.notices);
  await recorder.after(
    { type: "verify", command, chosenBy, passed, exitCode },
    { output: judgement.output, tests: JSON.stringify(tests) },
  );
}
