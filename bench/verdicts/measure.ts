import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startGeminiApi } from "../../test/stand-ins/gemini-api/index.ts";
import { inOrder } from "../../test/stand-ins/model.ts";
import { GRAVLOCK } from "../contenders.ts";
import type { Checkout, Ran } from "./checkout.ts";
import { type Fix, take } from "./fix.ts";
import { construct, type KindName } from "./kinds.ts";
import { type Outcome, plainOf, verdictOf } from "./results.ts";

export interface Trial {
  checkout: Checkout;
  fix: Fix;
  /** gravlock's state folder. */
  state: string;
}

/** What the exit status says of one case, and unless this is a dry run, what `gravlock verify` says. */
export async function judge(trial: Trial, kind: KindName, dryRun: boolean): Promise<Outcome> {
  const { checkout, fix } = trial;
  if (!(await construct(checkout, fix, kind))) return {};
  const outcome = { diff: await checkout.git("diff"), plain: plainOf(await checkout.check()) };
  if (dryRun) return outcome;
  const ran = await gravlock(trial, ["verify", "--verify", checkout.project.command]);
  return { ...outcome, verdict: verdictOf(ran), ms: ran.ms };
}

/** Has an agent write the fix, and times `delegate` from the agent's last word to the end of the process. */
export async function timeWait(trial: Trial, command = trial.checkout.project.command): Promise<Outcome> {
  const { checkout, fix } = trial;
  const [path = ""] = fix.sources;
  // Content that is new each time, so that no compiler and no stored baseline has seen it.
  const mark = () =>
    checkout.edit(path, (source) => `${source}${checkout.project.language.comment} ${randomUUID()}\n`);

  await checkout.moveTo(`${fix.commit}^`);
  await checkout.check();
  await take(checkout, fix, fix.paths);
  const writes = fix.paths.map((TargetFile) => ({
    call: {
      name: "local_write_to_file",
      args: { TargetFile, CodeContent: checkout.read(TargetFile), Overwrite: true },
    },
  }));
  mark();
  const plain = await checkout.check(command);

  await checkout.moveTo(`${fix.commit}^`);
  mark();
  await checkout.commit("Start from new content");
  let lastWord = Number.NaN;
  const agent = inOrder(...writes, () => {
    lastWord = performance.now();
    return "The fault is fixed, with a test.";
  });
  const model = await startGeminiApi(async (request) => {
    // A real agent reads and thinks for longer than this, and the baseline runs meanwhile.
    if (request.results.length === 0) await sleep(10_000 + 2 * plain.ms);
    return agent(request);
  });
  const ran = await gravlock(trial, ["delegate", "Fix the fault", "--verify", command], model.env);
  const ms = performance.now() - lastWord;
  await model.close();
  return { plain: plainOf(plain), verdict: verdictOf(ran), ms: ms || undefined };
}

function gravlock(
  { checkout, state }: Trial,
  args: string[],
  env: Record<string, string> = {},
): Promise<Ran> {
  return checkout.run([process.execPath, GRAVLOCK, ...args, "--json"], { GRAVLOCK_HOME: state, ...env });
}
