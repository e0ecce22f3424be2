import { recoverIfNeeded } from "../changes/recover.ts";
import { grantedCost } from "../runs/budget.ts";
import { Run, type RunOptions } from "../runs/run.ts";
import type { Face } from "./task.ts";

/** Does `work` under the rules and limits of a real run, in one that is never started and so is not on record. */
export async function inDryRun<T>(
  { by, services, roots, signal }: Face,
  { kind, workspace, maxCost }: Pick<RunOptions, "kind" | "workspace" | "maxCost">,
  work: (run: Run) => Promise<T>,
): Promise<T> {
  const limit = grantedCost(maxCost, by, services.settings);
  const run = new Run(services, { kind, workspace, roots, signal, maxCost: limit });
  try {
    run.notify(...(await recoverIfNeeded(services, signal)));
    return await work(run);
  } finally {
    await run.discard();
  }
}
