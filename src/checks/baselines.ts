import { z } from "zod";
import type { FileChange } from "../core/change.ts";
import { sha256 } from "../core/digest.ts";
import { DAY_MS } from "../core/limits.ts";
import { VERSION } from "../core/version.ts";
import type { Values } from "../ledger/ledger.ts";
import { childEnvironment } from "../system/environment.ts";
import type { Check } from "./check.ts";
import { CheckRun } from "./check-run.ts";
import type { CheckRunner, CheckScope } from "./run-check.ts";

const MAX_STORED_TESTS = 50_000;

// Names and results only: a ledger may be shared, and what a test prints is raw content.
const storedSchema = z.object({
  exitCode: z.number(),
  ms: z.number(),
  runners: z.array(z.string()),
  tests: z.array(
    z.object({
      name: z.string(),
      file: z.string().optional(),
      status: z.enum(["passed", "failed", "skipped"]),
      isOpaque: z.boolean().optional(),
    }),
  ),
});

export interface BaselineRun {
  run: CheckRun;
  /** It is from an earlier run, since when a toolchain or a dependency may have changed. */
  isRecalled: boolean;
}

/** What the check does without the change. It runs once for each content, and is remembered for a day. */
export class Baselines {
  readonly #runner: CheckRunner;
  readonly #values: Values | undefined;
  readonly #surroundings: string;
  readonly #known = new Map<string, Promise<BaselineRun>>();

  constructor(runner: CheckRunner, check: Check, scope: CheckScope) {
    const { system, settings, sandbox, workspace, values } = scope;
    this.#runner = runner;
    // A check that can reach outside may give another result at any time.
    this.#values = sandbox && !check.network ? values : undefined;
    const env = childEnvironment(system.host, "project", settings.passEnv);
    this.#surroundings = JSON.stringify([
      VERSION,
      system.self.machine,
      workspace,
      check.command,
      check.junit,
      env,
    ]);
  }

  /** `files` turn the workspace into the old code. */
  async of(files: readonly FileChange[], { afresh = false } = {}): Promise<BaselineRun> {
    const key = `baseline:${sha256(this.#surroundings + (await this.#runner.digestWith(files)))}`;
    const baseline = (!afresh && this.#known.get(key)) || this.#find(key, files, afresh);
    this.#known.set(key, baseline);
    return baseline;
  }

  async #find(key: string, files: readonly FileChange[], afresh: boolean): Promise<BaselineRun> {
    const stored = afresh ? undefined : storedSchema.safeParse(await this.#values?.get(key)).data;
    if (stored)
      return { run: new CheckRun({ ...stored, stdout: "", stderr: "", crashes: [] }), isRecalled: true };
    const run = await this.#runner.on(files);
    if (isWorthStoring(run.raw))
      await this.#values?.update(key, () => storedSchema.parse(run.raw), { keepMs: DAY_MS });
    return { run, isRecalled: false };
  }
}

function isWorthStoring({ exitCode, runners, tests, crashes }: CheckRun["raw"]): boolean {
  const isWhole = exitCode !== null && runners.length > 0 && crashes.length === 0;
  return isWhole && tests.length > 0 && tests.length <= MAX_STORED_TESTS;
}
