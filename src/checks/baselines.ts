import { lstatSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { FileChange } from "../core/change.ts";
import { sha256 } from "../core/digest.ts";
import { DAY_MS, MIB } from "../core/limits.ts";
import { pacer } from "../core/pace.ts";
import { VERSION } from "../core/version.ts";
import type { Values } from "../ledger/ledger.ts";
import { childEnvironment } from "../system/environment.ts";
import type { Stage } from "../workspace/stage/index.ts";
import type { Check } from "./check.ts";
import { CheckRun } from "./check-run.ts";
import type { CheckRunner, CheckScope } from "./run-check.ts";

/** A larger file is known by its size and time. */
const MAX_HASHED_BYTES = 8 * MIB;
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
  readonly #digests: Promise<Map<string, string>>;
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
    this.#digests = runner.onStage([], digestsOf);
  }

  /** `files` turn the workspace into the old code. */
  async of(files: readonly FileChange[], { afresh = false } = {}): Promise<BaselineRun> {
    const key = await this.#keyOf(files);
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

  async #keyOf(files: readonly FileChange[]): Promise<string> {
    const digests = new Map(await this.#digests);
    for (const { path, after } of files) {
      if (after) digests.set(path, digestOf(after.digest, after.kind === "symlink", after.mode));
      else digests.delete(path);
    }
    const content = Array.from(digests, ([path, digest]) => `${path}\0${digest}\0`).sort();
    return `baseline:${sha256(this.#surroundings + content.join(""))}`;
  }
}

function isWorthStoring({ exitCode, runners, tests, crashes }: CheckRun["raw"]): boolean {
  const isWhole = exitCode !== null && runners.length > 0 && crashes.length === 0;
  return isWhole && tests.length > 0 && tests.length <= MAX_STORED_TESTS;
}

async function digestsOf(stage: Stage): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  const pace = pacer();
  for (const path of stage.files()) {
    if (pace.isDue()) await pace.rest();
    const absolute = join(stage.path, path);
    const stats = lstatSync(absolute);
    const isLink = stats.isSymbolicLink();
    const content = () => (isLink ? readlinkSync(absolute) : readFileSync(absolute));
    const digest = stats.size > MAX_HASHED_BYTES ? `${stats.size}@${stats.mtimeMs}` : sha256(content());
    digests.set(path, digestOf(digest, isLink, stats.mode));
  }
  return digests;
}

function digestOf(content: string, isLink: boolean, mode: number): string {
  return `${content} ${isLink ? "link" : mode & 0o100}`;
}
