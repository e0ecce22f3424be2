import type { LeaseEnd } from "../../backends/gemini-api/worker/session.ts";
import { verdictOn } from "../../checks/verdict.ts";
import { GravlockError, toGravlockError } from "../../core/errors.ts";
import { some } from "../../core/wording.ts";
import type { Assessment, Ending } from "../../gate/gate.ts";
import type { Report } from "../../gate/report.ts";
import { checkFor } from "../../runs/check.ts";
import { concludeRun } from "../../runs/gate.ts";
import { isSameChange } from "./answer-call.ts";
import { shortfallOf } from "./call-history.ts";
import type { RunState } from "./run-state.ts";

const UNSEEN_END = "Google did not say how the interaction ended. If it goes on, it does so in a new run.";

/** Gives the verdict on a run, in the light of the runs that came before it. */
export async function conclude(
  state: RunState,
  leaseEnd: LeaseEnd,
): Promise<{ report: Report; error?: GravlockError }> {
  const { run, worker, gate, ownership, history, chain } = state;
  const { earlier } = ownership;
  const overtaken = await ownership.note().then(() => undefined, toGravlockError);
  const stopped = run.signal.aborted ? toGravlockError(run.signal.reason) : undefined;
  const ending: Ending = {
    agentStatus: leaseEnd.agentStatus ?? null,
    error: leaseEnd.error ?? stopped ?? overtaken ?? (state.hasLostEdits ? editsLost() : undefined),
    check: checkFor(worker.services.settings, worker.workspace, {
      command: worker.verify,
      chosenBy: "command line",
    }),
    ...(earlier.runs.length > 0 && (await shortfallOf(history, [...earlier.runs, run.id]))),
  };
  if (!ending.error && ending.agentStatus === null) run.notify(UNSEEN_END);

  const assessment = (await ifIdle(state, ending)) ?? ifResumedLive(state, await gate.assess(ending));
  const report = await concludeRun(run, gate, ending, assessment);
  // A change that was stored on the way is in line already, and another worker may have built on it since.
  if (chain && report.change && !overtaken && state.stored === chain.start.files) {
    await ownership.note({ change: run.id }).then(
      () => chain.advance(),
      (error) => run.notify(toGravlockError(error).reason),
    );
  }
  return { report, error: assessment.evidence.error };
}

/** An interaction that added nothing must not earn a verdict for the change that it started from. */
async function ifIdle(
  { run, gate, ownership, chain, stored }: RunState,
  ending: Ending,
): Promise<Assessment | undefined> {
  const inherited = chain?.start.files ?? [];
  if (inherited.length === 0 || ownership.earlier.change !== undefined) return undefined;
  const unchecked = await gate.assess({ ...ending, check: undefined });
  if (!isSameChange(unchecked.files, inherited)) return undefined;
  if (stored === inherited) run.notify(`The change to apply is still that of run ${chain?.start.runs[0]}.`);
  const evidence = { ...unchecked.evidence, files: 0, denied: [], held: [] };
  return { files: [], evidence, ...verdictOn(evidence) };
}

/** What earlier runs wrote to the disk is no part of this run's change, and may have weakened the check. */
function ifResumedLive({ worker, ownership: { earlier } }: RunState, assessment: Assessment): Assessment {
  const isClean = assessment.delivery === "verified" || assessment.delivery === "no_change";
  if (worker.mode !== "live" || earlier.place === undefined || !isClean) return assessment;
  const reason = `What the interaction did in ${some(earlier.runs)} was not judged together with this run.`;
  const delivery = assessment.evidence.unmet.length > 0 ? "partial" : "unverified";
  return { ...assessment, delivery, proof: null, reason };
}

function editsLost(): GravlockError {
  const reason = "Edits that the agent made earlier in this interaction are missing from this run.";
  return new GravlockError("interrupted", reason, "Start the task again.");
}
