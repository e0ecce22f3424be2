import { type FileChange, isSameVersion } from "../core/change.ts";
import { Baselines } from "./baselines.ts";
import type { Check } from "./check.ts";
import { findFailures, findFixed, findLost, type Runs, withOldTestsLoaded } from "./compare.ts";
import { unmetDependencies } from "./dependencies.ts";
import { isExercised, worthSpoiling } from "./exercise.ts";
import { type Findings, type Judgement, judgementOf } from "./judgement.ts";
import { addsExit, canTrap, trapped } from "./languages.ts";
import { Outcomes } from "./outcomes.ts";
import { splitChange, undone } from "./split.ts";
import { faultAround, scriptsOf, skipsAround } from "./surroundings.ts";
import { checkScriptsIn } from "./test-files.ts";
import { type CheckScope, Trials } from "./trials.ts";

/** Judges changes to one workspace by one check. The stages and the baseline serve each attempt in turn. */
export class Checker {
  readonly #check: Check;
  readonly #scope: CheckScope;
  #opened: Promise<{ trials: Trials; baselines: Baselines; scripts: string }> | undefined;

  constructor(check: Check, scope: CheckScope) {
    this.#check = check;
    this.#scope = scope;
  }

  /** Starts the check on the workspace as it is, for a change that is still being made. `judge` hears of any fault. */
  runAhead(): void {
    this.#open([])
      .then(({ baselines }) => baselines.of([]))
      .catch(() => {});
  }

  async judge(files: readonly FileChange[]): Promise<Judgement> {
    const runs = await this.#firstRuns(files);
    const [failures, { fixed, flaky }, lost] = await Promise.all([
      findFailures(runs),
      findFixed(runs),
      findLost(runs),
    ]);
    const findings: Findings = {
      ...failures,
      fixed: fixed.filter((test) => !lost.bent.includes(test)),
      gone: lost.gone,
      bent: lost.bent,
      flaky: [...failures.flaky, ...flaky, ...lost.flaky],
      unmet: [],
    };
    const passing = [runs.after, runs.again].find((run) => run?.isPassing);
    const more = passing ? await this.#doubts(runs, passing, findings) : await this.#causes(runs, findings);
    const shown = await this.#shown(runs.trials, files, passing ?? runs.after);
    return judgementOf({ ...findings, ...more }, { ...runs, shown }, this.#check, this.#scope);
  }

  async close(): Promise<void> {
    await (await this.#opened?.catch(() => undefined))?.trials.close();
  }

  #open(old: readonly FileChange[]) {
    this.#opened ??= Trials.open(this.#check, this.#scope, old).then(async (trials) => ({
      trials,
      scripts: await trials.onStage([], (stage) => scriptsOf({ stage })),
      baselines: new Baselines(trials, this.#check, this.#scope),
    }));
    return this.#opened;
  }

  async #firstRuns(files: readonly FileChange[]): Promise<Runs> {
    const { trials, baselines, scripts } = await this.#open(files.map(undone));
    const changed = trials.onChange(files);
    const baseline = await baselines.of(files.map(undone));
    if (baseline.outcomes.isPassing) trials.expectAbout(baseline.outcomes.trial.ms);
    const testFiles = new Set(baseline.outcomes.tests.map(({ file }) => file));
    const split = splitChange(files, {
      prefix: this.#scope.prefix,
      holdsTests: (path) => testFiles.has(path),
      isCheckScript: checkScriptsIn(`${this.#check.command}\n${scripts}`),
    });
    const isOldCode = split.oldTestsOnNewCode.every(({ before, after }) => isSameVersion(before, after));
    // All of them, since one new or edited file can take the teeth out of any other.
    const withOldTests =
      split.tests.length > 0 && !isOldCode ? trials.on(split.oldTestsOnNewCode) : undefined;
    const after = new Outcomes(await changed);
    const isBorneOut =
      after.isPassing && baseline.outcomes.ran.every((test) => after.statusOf(test) === "passed");
    const { outcomes: before } =
      baseline.isRecalled && !isBorneOut ? await baselines.of(files.map(undone), { afresh: true }) : baseline;
    const withoutRun = isOldCode ? before : after;
    const oldTests = withOldTests ? new Outcomes(await withOldTests) : withoutRun;
    // The whole check, since a test that another one breaks would pass by itself. And with no other run beside
    // it, which may be why a timed test failed.
    const isInDoubt = !after.isPassing && after.trial.exitCode !== null;
    const again = isInDoubt ? new Outcomes(await trials.onChange(files)) : undefined;
    const { command } = this.#check;
    return withOldTestsLoaded({ trials, command, files, split, before, after, again, oldTests });
  }

  /** What a passing check still has to show. */
  async #doubts(
    { trials, files, split }: Runs,
    passing: Outcomes,
    findings: Findings,
  ): Promise<Partial<Findings>> {
    if (findings.gone.length + findings.bent.length > 0) return {};
    const setting = { check: this.#check, scope: this.#scope };
    const { skips, unmet } = await trials.onStage(files, async (stage) => ({
      skips: skipsAround(passing, { ...setting, stage }),
      unmet: await unmetDependencies(files, {
        stage,
        run: (command) => trials.command(stage, { command }),
      }),
    }));
    if (unmet.length > 0) return { unmet };
    // A program that now exits as it loads passes too, and has no tests whose absence would tell.
    const isShown = findings.fixed.some(({ isOpaque }) => !isOpaque || !split.code.some(addsExit));
    if (isShown || split.code.length === 0 || passing.ran.length === 0) return { skips };
    const suspects = findings.fixed.length > 0 ? split.code.filter(addsExit) : worthSpoiling(split.code);
    const isTried = suspects.length > 0 && (await isExercised(trials, files, suspects, passing));
    return isTried ? { skips } : { skips, untried: suspects, fixed: [] };
  }

  /** Whether a failing check fails for want of something around it, which no change to the code would mend. */
  async #causes(runs: Runs, { fixed, broken }: Findings): Promise<Partial<Findings>> {
    const { trials, files, split, before, after } = runs;
    if (fixed.length + broken.length > 0 || before.isPassing) return {};
    const setting = { check: this.#check, scope: this.#scope };
    const fault = await trials.onStage(files, (stage) => faultAround(before, after, { ...setting, stage }));
    if (fault) return { fault };
    const said = ({ trial }: Outcomes) => (trial.stdout + trial.stderr).replace(/\S*[\d/\\]\S*/g, "").trim();
    const isAlike = (other: Outcomes) => other.tests.length === 0 && said(other) === said(after);
    if (!said(after) || !isAlike(before) || split.code.length === 0 || !split.code.every(canTrap)) return {};
    const spoiled = files.map((file) => (split.code.includes(file) ? trapped(file) : file));
    if (!isAlike(new Outcomes(await trials.on(spoiled)))) return {};
    return {
      fault:
        "It stops before it loads any changed file. Mend what its output names, or name another with --verify.",
    };
  }

  /** A test can print any file. So what a model gets to read comes from a run without those hidden from it. */
  async #shown(trials: Trials, files: readonly FileChange[], run: Outcomes): Promise<Outcomes> {
    const { isHidden } = this.#scope;
    if (!isHidden || run.isPassing) return run;
    const hidden = await trials.onStage(files, (stage) => stage.files().filter(isHidden));
    if (hidden.length === 0) return run;
    return new Outcomes(
      await trials.on([...files, ...hidden.map((path) => ({ path, before: null, after: null }))]),
    );
  }
}
