import type { Checkout } from "./checkout.ts";
import { type Fix, readFix, takeTests } from "./fix.ts";

export interface Chosen {
  commit: string;
  subject: string;
}

/** The rule by which fixes are chosen, newest first. It never runs gravlock. */
export async function chooseFixes(checkout: Checkout): Promise<Chosen[]> {
  const { name, pin, count, folder = "." } = checkout.project;
  const log = await checkout.git(
    "log",
    "--no-merges",
    "--min-parents=1",
    "--format=%H %s",
    pin,
    "--",
    folder,
  );
  const chosen: Chosen[] = [];
  for (const [, commit = "", subject = ""] of log.matchAll(/^(\w+) (.*\bfix.*)$/gim)) {
    const objection = await objectionTo(checkout, commit);
    console.error(`${name} ${commit.slice(0, 8)}: ${objection ?? "chosen"}`);
    if (!objection) chosen.push({ commit, subject });
    if (chosen.length === count) break;
  }
  return chosen;
}

async function objectionTo(checkout: Checkout, commit: string): Promise<string | undefined> {
  const fix = await readFix(checkout, commit);
  if (fix.sources.length === 0) return "changes no source";
  if (fix.tests.length + fix.inline.size === 0) return "changes no test";
  if (await changesManifest(checkout, fix)) return "changes a manifest";
  await checkout.moveTo(commit);
  if ((await checkout.check()).status !== 0) return "the command fails with it";
  await checkout.moveTo(`${commit}^`);
  await takeTests(checkout, fix);
  if ((await checkout.check()).status === 0) return "its tests pass without it";
  return undefined;
}

/** The project's own version aside. */
async function changesManifest(checkout: Checkout, { commit, paths }: Fix): Promise<boolean> {
  const manifests = paths.filter((path) => checkout.project.language.manifests.test(path));
  if (manifests.length === 0) return false;
  const diff = await checkout.git("diff", "--unified=0", `${commit}^`, commit, "--", ...manifests);
  return /^[+-](?![+-]|\s*"?version"?\s*[=:])/m.test(diff);
}
