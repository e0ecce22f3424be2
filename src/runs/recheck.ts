import type { VerifyReport } from "../checks/check.ts";
import { type Verdict, verdictOn } from "../checks/verdict.ts";
import { isWorse } from "../core/change.ts";
import type { Change } from "../ledger/ledger.ts";
import type { VerdictBasis } from "./basis.ts";
import { type CheckStart, storedCheck } from "./check.ts";
import { scopeOf } from "./gate.ts";
import { Judge } from "./judge.ts";
import type { Requester } from "./person.ts";
import type { Run } from "./run.ts";

/** The verdict on a stored change in a later state of the workspace. */
export interface Recheck extends Verdict {
  verify: VerifyReport | null;
  /** What this verdict rests on in turn. */
  basis: VerdictBasis | undefined;
}

/**
 * Checks a stored change again, as the work of `run`, and notes the verdict on both runs. The change's files must be
 * merged with the state to check: `run`'s workspace as it is, or what `start` makes of that. Policy's holds play no
 * part in the verdict. Throws if the check cannot run, or may not.
 */
export async function checkAgain(
  run: Run,
  change: Pick<Change, "run" | "files">,
  { basis, by, start }: { basis: VerdictBasis; by: Requester; start?: CheckStart },
): Promise<Recheck> {
  const scope = await scopeOf(run);
  const { ledger, settings, system } = scope;
  const machine = (await ledger.runs.get(change.run))?.owner.machine;
  const isForeign = settings.ledger.url !== undefined && machine !== system.self.machine;
  const check = await storedCheck(basis, { by, isForeign }, scope);
  if (!isForeign) for (const path of basis.opened) run.opened.add(path);

  const judge = new Judge(run, scope, check, start);
  run.status(`Running ${check.command}`);
  const judgement = await judge.assess({ files: change.files });
  // A check that the user cut short has neither passed nor failed.
  run.signal.throwIfAborted();
  const { evidence } = judgement;
  if (evidence.error) throw evidence.error;
  const found = verdictOn({ ...evidence, held: [] });
  judge.record({ ...judgement, ...found });
  const { delivery, reason } = found;
  await ledger.events.append(change.run, { type: "recheck", run: run.id, delivery, reason });
  const where = start ? "HEAD" : "the files as they are now";
  // A failure is told by the refusal or the warning that follows.
  if (delivery !== "failed") run.notify(`Checked again on ${where}: ${delivery}. ${reason}`);

  // A failure is told as one, whatever else was wrong with the run.
  const isCapped = delivery !== "failed" && isWorse(basis.ceiling.delivery, delivery);
  return {
    ...(isCapped ? { ...basis.ceiling, proof: null } : found),
    verify: evidence.check?.report ?? null,
    basis: await judge.basisOf(judgement),
  };
}
