import type { FileChange } from "../core/change.ts";
import type { Test } from "./check-run.ts";
import type { CheckVerdict } from "./check-verdict.ts";
import { textOf } from "./languages.ts";
import { withTestsOf } from "./split.ts";

// What tells apart several changes for one task, once one checker has judged them all.

/** How runtimes say that a name is not there. Each captures it. */
const MISSING_NAME = [
  /([\w$]+)\)? is not (?:a function|a constructor|defined)/g,
  /of undefined \(reading '([\w$]+)'\)/g,
  /(?:no attribute|import name|export named|module named|keyword argument|NameError: name) ['"](?:[\w.]+\.)?([\w$]+)['"]/g,
  /(?:find module|load url) ['"]?(?:[^\s'"]*[\\/])?([\w$]+)/g,
];

/** The fixed tests that the project had before the change. */
export function oldTestsFixed({ facts: { fixed, before, oldTests } }: CheckVerdict): number {
  return fixed.filter((test) => before.fails(test) && oldTests.statusOf(test) === "passed").length;
}

/**
 * Whether one change fails, twice, a test that another adds and passes. `undefined` if none of those applies to it:
 * a test that does not load, or misses a name of its author's own making, says nothing of behaviour.
 */
export async function failsTestsOf(own: CheckVerdict, other: CheckVerdict): Promise<boolean | undefined> {
  const { before, after, oldTests, split } = other.facts;
  const { runner } = own.facts;
  const isNew = (test: Test) => !test.isOpaque && !before.statusOf(test) && !oldTests.statusOf(test);
  const added = after.tests.filter((test) => test.status === "passed" && isNew(test));
  if (added.length === 0) return undefined;

  const files = withTestsOf(own.facts.split, split);
  const [theirs, ours] = [namesAddedBy(split.code), namesAddedBy(own.facts.split.code)];
  const isPrivate = (name: string) => theirs.has(name) && !ours.has(name);
  const tried = await runner.on(files, added);
  const ids = new Set(added.map(({ id }) => id));
  const failed = tried.failed.filter((test) => ids.has(test.id) && !namesMissedBy(test).some(isPrivate));
  const again = failed.length > 0 ? await runner.on(files, failed) : tried;
  if (failed.some((test) => again.statusOf(test) === "failed")) return true;
  return added.some((test) => tried.statusOf(test) === "passed") ? false : undefined;
}

function namesMissedBy({ message = "" }: Test): string[] {
  return MISSING_NAME.flatMap((pattern) => Array.from(message.matchAll(pattern), ([, name = ""]) => name));
}

/** The words in the lines that a change adds, and in the paths of its new files. */
function namesAddedBy(code: readonly FileChange[]): Set<string> {
  const added = code.flatMap(({ path, before, after }) => {
    const old = new Set(textOf(before).split("\n"));
    const lines = textOf(after).split("\n");
    return [...lines.filter((line) => !old.has(line)), before ? "" : path];
  });
  return new Set(added.join("\n").match(/[\w$]+/g));
}
