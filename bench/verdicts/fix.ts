import type { Checkout } from "./checkout.ts";

/** A commit, taken apart into its tests and the rest. */
export interface Fix {
  commit: string;
  paths: string[];
  /** The source files whose code changed, apart from any tests inside them. */
  sources: string[];
  /** The test files and fixtures that changed. */
  tests: string[];
  /** For each source file whose own tests changed, its old code with the new tests. */
  inline: Map<string, string>;
}

export async function readFix(checkout: Checkout, commit: string): Promise<Fix> {
  const { language, folder = "" } = checkout.project;
  const listed = await checkout.git("diff", "--name-only", "--no-renames", "-z", `${commit}^`, commit);
  const paths = listed.split("\0").filter(Boolean);
  const fix: Fix = { commit, paths, sources: [], tests: [], inline: new Map() };
  for (const path of paths.filter((each) => each.startsWith(folder))) {
    if (language.tests.test(path)) fix.tests.push(path);
    else if (language.source.test(path)) {
      const before = await partsOf(checkout, `${commit}^`, path);
      const after = await partsOf(checkout, commit, path);
      if (!before.code) continue;
      if (before.code !== after.code) fix.sources.push(path);
      if (before.tests !== after.tests) fix.inline.set(path, before.code + after.tests);
    }
  }
  return fix;
}

/** Puts these files in the working tree as the fix has them. */
export async function take(checkout: Checkout, fix: Fix, paths: string[]): Promise<void> {
  if (paths.length > 0) await checkout.git("restore", `--source=${fix.commit}`, "--", ...paths);
}

export async function takeTests(checkout: Checkout, fix: Fix): Promise<void> {
  await take(checkout, fix, fix.tests);
  for (const [path, content] of fix.inline) checkout.write(path, content);
}

async function partsOf(checkout: Checkout, commit: string, path: string) {
  const exists = await checkout.git("ls-tree", commit, "--", path);
  const content = exists && (await checkout.git("show", `${commit}:${path}`));
  const at = checkout.project.language.inlineTests?.exec(content)?.index ?? content.length;
  return { code: content.slice(0, at), tests: content.slice(at) };
}
