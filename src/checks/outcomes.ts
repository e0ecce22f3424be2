import { posix } from "node:path";
import type { Crash, TestResult } from "./results.ts";
import type { Trial } from "./trials.ts";

/** A test, with an id by which another run of the check knows it. */
export interface Test extends TestResult {
  id: string;
}

/** One run of the check, ready to be compared with another. */
export class Outcomes {
  readonly trial: Trial;
  readonly tests: readonly Test[];
  readonly failed: readonly Test[];
  /** Less those of a file that a failed test accounts for. Past a test that panics, the rest did not fail: they did not run. */
  readonly crashes: readonly Crash[];
  readonly #byId = new Map<string, Test>();

  constructor(trial: Trial) {
    this.trial = trial;
    const twins = new Map<string, number>();
    for (const result of trial.tests) {
      const key = `${result.file ?? ""}\0${result.name}`;
      const earlier = twins.get(key) ?? 0;
      twins.set(key, earlier + 1);
      this.#byId.set(`${key}\0${earlier}`, { ...result, id: `${key}\0${earlier}` });
    }
    this.tests = [...this.#byId.values()];
    this.failed = this.tests.filter(({ status }) => status === "failed");
    this.crashes = trial.crashes.filter(
      (crash) => crash.file === undefined || !this.failed.some((test) => covers(crash, test)),
    );
  }

  /** A runner that was ended early with status 0 has not failed, though it has shown nothing either. */
  get isPassing(): boolean {
    return this.trial.exitCode === 0 && this.failed.length === 0;
  }

  get hasRunner(): boolean {
    return this.trial.runners.length > 0;
  }

  get ran(): Test[] {
    return this.tests.filter(({ status }) => status !== "skipped");
  }

  /** What the test itself reported. */
  statusOf({ id }: Test): TestResult["status"] | undefined {
    return this.#byId.get(id)?.status;
  }

  /** Whether it failed, or could not even be loaded. */
  fails(test: Test): boolean {
    const status = this.statusOf(test);
    if (status !== undefined) return status === "failed";
    // Node reports a file that does not load as one failed test, and a check with no runner is one test.
    const whole = [...this.crashes, ...this.failed.filter(({ isOpaque }) => isOpaque)];
    return whole.some((crash) => covers(crash, test)) || (test.isOpaque === true && this.#failsIn(test));
  }

  hasCrash({ file }: Pick<Crash, "file">): boolean {
    return this.crashes.some((crash) => crash.file === file);
  }

  #failsIn({ file }: Test): boolean {
    return file !== undefined && this.failed.some((test) => test.file === file);
  }
}

/** Whether what happened to a file, a package's folder or the whole run happened to this test. */
export function covers({ file }: Pick<Crash, "file">, test: Pick<TestResult, "file">): boolean {
  if (file === undefined || file === test.file) return true;
  return test.file !== undefined && file === posix.dirname(test.file);
}
