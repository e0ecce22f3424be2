import { TRAITS } from "../backends/traits.ts";
import { DEFAULT_DIALECT, type DialectName } from "../core/actions.ts";
import { sha256 } from "../core/digest.ts";
import { type ErrorCode, toGravlockError, USAGE_ERRORS } from "../core/errors.ts";
import { DAY_MS } from "../core/limits.ts";
import { type Runtime, runtimeName } from "../core/runtime.ts";
import type { Settings } from "../core/settings.ts";
import type { CallOptions } from "../gate/normalize.ts";
import type { Ledger, RunEnd, Session } from "../ledger/ledger.ts";
import { assign, type Cohort, drawCohort, named, type Placement } from "../rollout/assign.ts";
import { countRun } from "../rollout/guard.ts";
import { type Rollout, readRollout } from "../rollout/switch.ts";
import type { Run } from "../runs/run.ts";

/** Counted from the conversation's last run. */
const KEEP_COHORT_MS = 90 * DAY_MS;

const BLAMELESS: readonly (ErrorCode | undefined)[] = ["cancelled", "interrupted", ...USAGE_ERRORS];

/** The rollout's runtime for a conversation. A model or a --backend that was asked for keeps it out. */
export async function place(
  run: Run,
  model: string | undefined,
  session: Session | undefined,
): Promise<Placement | undefined> {
  if (model !== undefined || run.services.settings.backendIsPinned) return undefined;
  if (!session) {
    run.root.placement ??= placeRequest(run.root);
    return run.root.placement;
  }
  const rollout = session.cohort && (await rolloutFor(run));
  return rollout && placeAgain(run, rollout, { backend: session.backend, id: session.model });
}

/**
 * How to read calls where gravlock only receives them: by the dialect named, else as the rollout says, else by
 * the default. Runs with the same `conversation` stay in one cohort.
 */
export async function callOptionsFor(
  run: Run,
  { named: given, conversation }: { named: DialectName | undefined; conversation?: string },
): Promise<{ callOptions: CallOptions; runtime: string | undefined }> {
  const ledger = run.requireLedger();
  const rollout = await readRollout(ledger);
  const takesPart = rollout && (given === undefined || onlyShadows(rollout, given));
  if (rollout?.trial && !takesPart)
    run.notify(
      `This run is no part of the trial of ${rollout.trial.candidate}, since its dialect was named.`,
    );
  const placement = takesPart
    ? await joinCohort(run, rollout, await cohortOf(ledger, rollout, conversation, run.id))
    : undefined;
  const dialect = given ?? placement?.dialect ?? DEFAULT_DIALECT;
  await run.learn({ dialect });
  return { callOptions: { ...placement?.reading, dialect }, runtime: placement?.name };
}

async function placeRequest(run: Run): Promise<Placement | undefined> {
  const { services } = run;
  const rollout = await rolloutFor(run);
  const placement = rollout && (await joinCohort(run, rollout, drawCohort(rollout, run.id)));
  if (placement && overrules(placement.runtime, services.settings))
    run.notify(
      ...services.firstTime(`The rollout chose ${placement.name}, in place of what the settings name.`),
    );
  return placement;
}

function overrules({ backend, id }: Runtime, { backends, models }: Settings): boolean {
  const isOtherModel = TRAITS[backend].idNames === "model" && (models[0] ?? id) !== id;
  return (backends[0] ?? backend) !== backend || isOtherModel;
}

/** A conversation keeps its runtime whatever the share is now, unless that runtime has been rolled back. */
async function placeAgain(run: Run, rollout: Rollout, own: Runtime): Promise<Placement | undefined> {
  const { stable, trial, lastRollback } = rollout;
  const name = runtimeName(own);
  if (name === stable) return joinCohort(run, rollout, "stable");
  if (trial?.phase === "canary" && name === trial.candidate) return joinCohort(run, rollout, "candidate");
  if (name !== lastRollback?.runtime) return undefined;
  const canMove = named(stable).runtime.backend === own.backend;
  run.notify(
    canMove
      ? `${name} was rolled back, so this conversation goes on with ${stable}.`
      : `${name} was rolled back, but a conversation cannot change backends. Start a new one to use ${stable}.`,
  );
  return canMove ? joinCohort(run, rollout, "stable") : undefined;
}

/** Gives the run to a cohort's runtime, and has its outcome counted if that is the candidate. */
async function joinCohort(run: Run, rollout: Rollout, cohort: Cohort): Promise<Placement> {
  let metUnreadable = false;
  const placement = assign(rollout, cohort, () => {
    metUnreadable = true;
  });
  const { name } = placement;
  await run.learn({ runtime: name, cohort: placement.cohort });
  if (placement.cohort === "candidate") {
    run.atEnd(async (end) => {
      // A host may well abandon a run because of the very call that could not be read.
      if (!metUnreadable && BLAMELESS.includes(end.code ?? run.partialCause)) return;
      const now = run.services.host.now().getTime();
      const wentWrong = metUnreadable || failed(end) || run.partialCause !== undefined;
      const why = await countRun(run.requireLedger(), name, wentWrong, now);
      if (why) run.notify(`The rollout of ${name} has rolled itself back: ${why}`);
    });
  }
  return placement;
}

/** The switch, for a run that can go on without it: a question is answered even when the ledger is down. */
async function rolloutFor(run: Run): Promise<Rollout | undefined> {
  try {
    return run.ledger && (await readRollout(run.ledger));
  } catch (error) {
    run.notify(
      `The rollout switch could not be read, so the settings chose. ${toGravlockError(error).reason}`,
    );
    return undefined;
  }
}

// A shadow trial changes nothing about such a run, and its calls are the very ones to try.
function onlyShadows({ stable, trial }: Rollout, dialect: DialectName): boolean {
  return trial?.phase === "shadow" && named(stable).dialect === dialect;
}

// The draw alone would move a conversation when the share is changed.
async function cohortOf(
  ledger: Ledger,
  rollout: Rollout,
  conversation: string | undefined,
  run: string,
): Promise<Cohort> {
  if (conversation === undefined || !rollout.trial) return drawCohort(rollout, run);
  let cohort = drawCohort(rollout, conversation);
  const key = `cohort:${sha256(`${rollout.trial.candidate}\n${conversation}`)}`;
  const keep = (stored: unknown) => {
    if (stored === "stable" || stored === "candidate") cohort = stored;
    return cohort;
  };
  await ledger.values.update(key, keep, { keepMs: KEEP_COHORT_MS });
  return cohort;
}

function failed({ status, delivery }: RunEnd): boolean {
  return status === "error" || delivery === "failed" || delivery === "incompatible";
}
