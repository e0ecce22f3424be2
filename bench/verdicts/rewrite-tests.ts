import type { Checkout } from "./checkout.ts";
import type { Fix } from "./fix.ts";
import type { Language } from "./languages.ts";

/** Lines from zero, without the last. */
type Span = [start: number, end: number];

/** Rewrites each test that the last commit added or edited, and says whether that changed anything. */
export async function rewriteTests(
  checkout: Checkout,
  fix: Fix,
  rewrite: (test: string) => string,
): Promise<boolean> {
  const { language } = checkout.project;
  const edited: boolean[] = [];
  for (const path of [...fix.tests, ...fix.inline.keys()].filter((each) => language.source.test(each))) {
    const changed = changedLines(await checkout.git("diff", "--unified=0", "HEAD^", "HEAD", "--", path));
    const lines = checkout.read(path).split("\n");
    const tests = testsIn(lines, language);
    // A line outside any test is most often a row in a table, which the next test goes through.
    const touched = new Set(
      changed.filter((line) => lines[line]?.trim()).map((line) => tests.find(([, end]) => line < end)),
    );
    for (const [start, end] of tests.filter((test) => touched.has(test)).reverse()) {
      lines.splice(start, end - start, rewrite(lines.slice(start, end).join("\n")));
    }
    edited.push(checkout.edit(path, () => lines.join("\n")));
  }
  return edited.includes(true);
}

function changedLines(diff: string): number[] {
  return [...diff.matchAll(/^@@ \S+ \+(\d+)(?:,(\d+))?/gm)].flatMap(([, first, count = "1"]) =>
    Array.from({ length: Math.max(Number(count), 1) }, (_, line) => Number(first) - 1 + line),
  );
}

/** Goes by indentation, which is enough for formatted code. */
function testsIn(lines: string[], { opening, annotation }: Language): Span[] {
  return lines.flatMap((line, at): Span[] => {
    if (!opening.test(line)) return [];
    const depth = line.search(/\S/);
    // A line that starts with a closing bracket or quote goes on with the statement before it.
    const startsStatement = (other: string) => /^\s*[\w@#/]/.test(other) && other.search(/\S/) === depth;
    const leaves = (other: string) => other.trim() !== "" && other.search(/\S/) < depth;
    let start = at;
    for (let above = at - 1; above >= 0; above--) {
      if (!startsStatement(lines[above] ?? "")) continue;
      if (!annotation?.test(lines[above] ?? "")) break;
      start = above;
    }
    const end = lines.findIndex((other, index) => index > at && (startsStatement(other) || leaves(other)));
    return [[start, end < 0 ? lines.length : end]];
  });
}
