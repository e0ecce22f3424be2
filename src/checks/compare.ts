import type { FileChange } from "../core/change.ts";
import { covers, Outcomes, type Test } from "./outcomes.ts";
import type { Crash } from "./results.ts";
import { type Split, undone, withNewImports } from "./split.ts";
import type { Trials } from "./trials.ts";

/** The runs of the check that a verdict starts from. */
export interface Runs {
  trials: Trials;
  files: readonly FileChange[];
  split: Split;
  before: Outcomes;
  /** With the change. */
  after: Outcomes;
  /** A second run with the change, made if the first failed. */
  again: Outcomes | undefined;
  /** The tests as they were, on the new code. */
  oldTests: Outcomes;
}

/** What fails with the change, each time that it is run. A file that does not load stands for its tests. */
export function failuresOf({ before, after, again = after, oldTests }: Runs) {
  const tests = after.failed.filter((test) => again.fails(test));
  const crashes = after.trial.exitCode === 0 ? [] : after.crashes.filter((crash) => again.hasCrash(crash));
  const worked = before.tests.filter(({ status }) => status === "passed");
  const isOldCrash = (crash: Pick<Crash, "file">) =>
    before.hasCrash(crash) && !worked.some((test) => covers(crash, test));
  const isOld = (test: Test) => {
    if (before.statusOf(test)) return before.fails(test);
    return test.isOpaque ? isOldCrash(test) : before.fails(test) && oldTests.statusOf(test) !== undefined;
  };
  return {
    broken: [...tests.filter((test) => !isOld(test)), ...crashes.filter((crash) => !isOldCrash(crash))],
    stillFailing: [...tests.filter(isOld), ...crashes.filter(isOldCrash)],
    flaky: [...after.failed, ...again.failed].filter((test) => after.fails(test) !== again.fails(test)),
  };
}

/** The tests that fail on the old code and pass on the new, twice each. */
export async function findFixed(runs: Runs): Promise<{ fixed: Test[]; flaky: Test[] }> {
  const { trials, files, split, before, after, again, oldTests } = runs;
  const passing = after.tests.filter((test) => test.status === "passed" && !again?.fails(test));
  const run = async (version: readonly FileChange[], only: readonly Test[] | undefined) =>
    new Outcomes(await trials.on(version, only));
  const hasTestChanges = split.tests.length > 0;
  // With the tests alone changed, the new tests have just run on the old code.
  if (split.tests.length === files.length && split.code.length === 0) return { fixed: [], flaky: [] };

  const failedBefore = passing.filter((test) => before.fails(test));
  const touched = hasTestChanges ? touchedBy(runs, passing) : [];
  const only = touched && [...new Set([...touched, ...failedBefore])];
  if (hasTestChanges && only?.length === 0) return { fixed: [], flaky: [] };
  const onOldCode = hasTestChanges ? await run(split.newTestsOnOldCode, only) : before;
  // A file that cannot load for want of a new name takes its old tests down with it, and those were not broken.
  const isInnocent = (test: Test) =>
    onOldCode.statusOf(test) === undefined && before.statusOf(test) === "passed";
  const candidates = (only && hasTestChanges ? only : passing).filter(
    (test) => onOldCode.fails(test) && !isInnocent(test) && oldTests.statusOf(test) !== "failed",
  );
  if (candidates.length === 0) return { fixed: [], flaky: [] };

  // Running the same few on the new code also shows that they do not fail merely for being run alone.
  const [oldAgain, newAgain] = await Promise.all([
    run(hasTestChanges ? split.newTestsOnOldCode : files.map(undone), candidates),
    run(files, candidates),
  ]);
  const isSteady = (test: Test) => oldAgain.fails(test) && newAgain.statusOf(test) === "passed";
  return { fixed: candidates.filter(isSteady), flaky: candidates.filter((test) => !isSteady(test)) };
}

/** The tests that the change may have added or edited, or `undefined` if a fixture or a setting could reach any. */
function touchedBy({ split, before, after }: Runs, passing: readonly Test[]): Test[] | undefined {
  const holds = (test: Test, path: string) => test.file !== undefined && covers(test, { file: path });
  const known = [...before.tests, ...after.tests];
  if (!split.tests.every(({ path }) => known.some((test) => holds(test, path)))) return undefined;
  return passing.filter(
    (test) => before.statusOf(test) !== "passed" || split.tests.some(({ path }) => holds(test, path)),
  );
}

export interface Lost {
  /** They ran before, and no longer do. */
  gone: Test[];
  /** In their old form they fail on the new code. */
  bent: (Test | Crash)[];
  flaky: Test[];
}

/** The existing tests that the change got past, and did not satisfy. */
export async function findLost(runs: Runs): Promise<Lost> {
  const [gone, bent] = await Promise.all([findGone(runs), findBent(runs)]);
  return { gone: gone.lost, bent: bent.lost, flaky: [...gone.flaky, ...bent.flaky] };
}

async function findGone({ trials, files, before, after, again = after, oldTests }: Runs) {
  const existing = [...before.ran, ...oldTests.ran.filter((test) => before.statusOf(test) === undefined)];
  const newcomers = new Set(after.ran.filter((test) => !before.statusOf(test)).map(stemOf));
  const runs = (test: Test) => [after, again].some((one) => (one.statusOf(test) ?? "skipped") !== "skipped");
  const missing = existing.filter((test) => {
    if (runs(test)) return false;
    if (after.statusOf(test) === "skipped") return true;
    // A file that did not load was one failed test, and now has tests of its own.
    if (test.isOpaque && after.ran.some((other) => covers(test, other))) return false;
    // A run that fails may stop before it gets to every test.
    if (after.trial.exitCode !== 0 && (after.fails(test) || oldTests.statusOf(test) === undefined))
      return false;
    // It has moved to another file, or has other parameters.
    return !(oldTests.statusOf(test) === "passed" && newcomers.has(stemOf(test)));
  });
  const unexplained = missing.filter(
    (test) => !after.statusOf(test) && !after.fails(test) && !oldTests.statusOf(test),
  );
  if (unexplained.length === 0) return { lost: missing, flaky: [] };
  // A name may hold a time or a random value, and then no two runs have it.
  const beforeAgain = new Outcomes(await trials.on(files.map(undone)));
  const flaky = unexplained.filter((test) => beforeAgain.tests.length > 0 && !beforeAgain.statusOf(test));
  return { lost: missing.filter((test) => !flaky.includes(test)), flaky };
}

async function findBent(runs: Runs): Promise<{ lost: (Test | Crash)[]; flaky: Test[] }> {
  const { trials, split, oldTests } = runs;
  const first = bentIn(oldTests, runs);
  if (first.length === 0) return { lost: [], flaky: [] };
  const didNotLoad = first.every((test) => !("id" in test) || test.isOpaque || !oldTests.statusOf(test));
  const second = bentIn(
    new Outcomes(await trials.on(didNotLoad ? withNewImports(split) : split.oldTestsOnNewCode)),
    runs,
  );
  if (didNotLoad) return { lost: second, flaky: [] };
  const ids = new Set(second.map(idOf));
  const flaky = first.filter((test) => "id" in test).filter(({ id }) => !ids.has(id));
  return { lost: first.filter((test) => ids.has(idOf(test))), flaky };
}

function bentIn(oldTests: Outcomes, { split, before, after }: Runs): (Test | Crash)[] {
  if (oldTests === after) return [];
  const isExisting = (test: Test) =>
    (before.statusOf(test) ?? oldTests.statusOf(test) ?? "skipped") !== "skipped";
  const tests = after.tests.filter((test) => {
    if (test.status !== "passed" || !isExisting(test)) return false;
    // Old tests that pass and yet do not get to this one were ended early.
    return oldTests.fails(test) || (oldTests.isPassing && oldTests.statusOf(test) !== "passed");
  });
  if (tests.length > 0 || oldTests.isPassing || !after.isPassing) return tests;
  // No test tells why the old check fails. With new tests alone left out, it may only miss them or their coverage.
  const isEdited = split.config.length > 0 || split.tests.some((file) => file.before !== null);
  if (oldTests.crashes.length > 0 || oldTests.failed.some(({ isOpaque }) => isOpaque))
    return isEdited ? [...oldTests.crashes, ...oldTests.failed] : [];
  return split.config.length > 0 && oldTests.failed.length === 0 ? [{ message: "" }] : [];
}

function idOf(test: Test | Crash): string | undefined {
  return "id" in test ? test.id : test.file;
}

function stemOf({ name }: Test): string {
  return name.replace(/\[.*\]$/s, "");
}
