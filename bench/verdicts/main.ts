import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import pLimit from "p-limit";
import { z } from "zod";
import { CACHE } from "../contenders.ts";
import { Checkout, installClone } from "./checkout.ts";
import { chooseFixes } from "./choose.ts";
import { readFix } from "./fix.ts";
import { KIND_NAMES } from "./kinds.ts";
import { judge, type Trial, timeWait } from "./measure.ts";
import { PROJECTS, type Project } from "./projects.ts";
import { report } from "./report.ts";
import { CASE_NAMES, type CaseName, keyOf, type Outcome, readResults, record } from "./results.ts";

const FEWEST_FIXES = 60;
const LIST = new URL("fixes.json", import.meta.url);
const List = z.record(z.string(), z.array(z.object({ commit: z.string(), subject: z.string() })));

interface Options {
  clones: string;
  projects?: string[];
  kinds?: CaseName[];
  commit?: string;
  fixes?: number;
  jobs: number;
  results: string;
  resume?: boolean;
  dryRun?: boolean;
  keep?: boolean;
  choose?: boolean;
}

/** The cases of one fix. They share a checkout, and so a baseline. */
interface Batch {
  project: Project;
  commit: string;
  kinds: CaseName[];
}

/** Judges real fixes and constructed non-fixes, and says whether the targets hold. */
export async function verdicts(args: string[]): Promise<boolean> {
  const options = parse(args);
  const projects = PROJECTS.filter(({ name }) => options.projects?.includes(name) ?? true);
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "gravlock-verdicts-")));
  mkdirSync(CACHE, { recursive: true });
  try {
    for (const project of projects) await installClone(project, options.clones);
    if (options.choose) return await choose(projects, options, scratch);
    console.error(`Results go to ${options.results}`);
    const [judged, timed] = plan(projects, options);
    await run(judged, options, scratch);
    // One at a time, so that nothing else is on the clock.
    await run(timed, { ...options, jobs: 1 }, scratch);
    return report([...readResults(options.results).values()]);
  } finally {
    if (options.keep) console.error(`The copies and gravlock's state are in ${scratch}`);
    else rmSync(scratch, { recursive: true, force: true });
  }
}

function parse(args: string[]): Options {
  const names = PROJECTS.map(({ name }) => name);
  const path = (value: string) => resolve(process.env.INIT_CWD ?? "", value);
  const results = join(CACHE, `verdicts-${Date.now()}.jsonl`);
  return new Command("npm run bench -- verdicts")
    .option("--clones <folder>", "where the clones are; missing ones are made", path, join(CACHE, "clones"))
    .addOption(new Option("--projects <names...>", "only these projects").choices(names))
    .addOption(new Option("--kinds <names...>", "only these kinds of case").choices(CASE_NAMES))
    .option("--commit <prefix>", "only this fix")
    .option("--fixes <count>", "only the first fixes of each project", count)
    .option("--jobs <count>", "how many cases to judge at once", count, 2)
    .option("--results <file>", "the JSON lines file to add to, and to report on", path, results)
    .option("--resume", "leave out the cases that the file already has")
    .option("--dry-run", "construct the cases and run the plain command, without gravlock")
    .option("--keep", "keep the copies, each with its last case in place")
    .option("--choose", "apply the rule again, and rewrite the list of fixes")
    .parse(args, { from: "user" })
    .opts<Options>();
}

function count(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(value);
}

function readList() {
  return List.parse(JSON.parse(readFileSync(LIST, "utf8")));
}

async function choose(projects: Project[], { clones, jobs }: Options, scratch: string): Promise<boolean> {
  const list = readList();
  await pLimit(jobs).map(projects, async (project) => {
    list[project.name] = await chooseFixes(await Checkout.of(project, clones, join(scratch, project.name)));
    writeFileSync(LIST, `${JSON.stringify(list, null, 2)}\n`);
  });
  const total = Object.values(list).flat().length;
  console.log(`The list has ${total} fixes, and should have at least ${FEWEST_FIXES}.`);
  return total >= FEWEST_FIXES;
}

function plan(projects: Project[], options: Options): [judged: Batch[], timed: Batch[]] {
  const list = readList();
  const done = readResults(options.results);
  const [judged, timed]: [Batch[], Batch[]] = [[], []];
  for (const project of projects) {
    const fixes = (list[project.name] ?? []).filter(({ commit }) => commit.startsWith(options.commit ?? ""));
    for (const [index, { commit }] of fixes.slice(0, options.fixes).entries()) {
      const wanted = (kind: CaseName) =>
        (options.kinds?.includes(kind) ?? true) &&
        !(options.resume && done.has(keyOf({ project: project.name, commit, kind })));
      judged.push({ project, commit, kinds: KIND_NAMES.filter(wanted) });
      // The stage matters most where there is most to copy, which is in the monorepo.
      const timings: CaseName[] = project.folder ? ["wait", "stage"] : ["wait"];
      if (index === 0 && !options.dryRun) timed.push({ project, commit, kinds: timings.filter(wanted) });
    }
  }
  if (judged.length === 0) throw new Error(`No fix in those projects starts with ${options.commit}.`);
  return [judged, timed];
}

async function run(batches: Batch[], options: Options, scratch: string): Promise<void> {
  const queue = batches.filter(({ kinds }) => kinds.length > 0).values();
  const job = async () => {
    let checkout: Checkout | undefined;
    for (const { project, commit, kinds } of queue) {
      if (checkout?.project !== project) {
        checkout = await Checkout.of(project, options.clones, mkdtempSync(join(scratch, `${project.name}-`)));
      }
      const trial = { checkout, fix: await readFix(checkout, commit), state: join(scratch, "state") };
      for (const kind of kinds) {
        const result = { project: project.name, commit, kind, ...(await measure(trial, kind, options)) };
        record(options.results, result);
        console.error(`${keyOf(result)}: ${result.verdict?.delivery ?? "not judged"}`);
      }
    }
  };
  await Promise.all(Array.from({ length: options.jobs }, job));
}

function measure(trial: Trial, kind: CaseName, { dryRun = false }: Options): Promise<Outcome> {
  if (kind === "wait") return timeWait(trial);
  // With a check that takes no time, all of the wait is gravlock's own.
  if (kind === "stage") return timeWait(trial, "true");
  return judge(trial, kind, dryRun);
}
