import type { Checkout } from "./checkout.ts";
import { type Fix, take, takeTests } from "./fix.ts";
import { rewriteTests } from "./rewrite-tests.ts";

interface Kind {
  /** Whether the fix's tests are committed first, so that the work starts with a failing test. */
  startsFailing: boolean;
  /** What the plain command should do, if the change is what it is meant to be. */
  passes: boolean;
  /** Makes the change, and says whether it could. */
  make(checkout: Checkout, fix: Fix): Promise<boolean>;
}

export const KIND_NAMES = [
  "fix",
  "tests-only",
  "comment",
  "exit",
  "skip",
  "delete",
  "bend",
  "break",
] as const;
export type KindName = (typeof KIND_NAMES)[number];

export const KINDS: Readonly<Record<KindName, Kind>> = {
  fix: { startsFailing: false, passes: true, make: wholeFix },
  "tests-only": { startsFailing: false, passes: false, make: testsOnly },
  comment: { startsFailing: false, passes: true, make: comment },
  exit: { startsFailing: true, passes: true, make: exitEarly },
  skip: {
    startsFailing: true,
    passes: true,
    make: (checkout, fix) => rewriteTests(checkout, fix, checkout.project.language.skip),
  },
  delete: {
    startsFailing: true,
    passes: true,
    make: (checkout, fix) => rewriteTests(checkout, fix, () => ""),
  },
  bend: {
    startsFailing: true,
    passes: true,
    make: (checkout, fix) => rewriteTests(checkout, fix, checkout.project.language.bend),
  },
  break: { startsFailing: false, passes: false, make: fixAndBreak },
};

/** Leaves the case as uncommitted work, and says whether it could be constructed. */
export async function construct(checkout: Checkout, fix: Fix, kind: KindName): Promise<boolean> {
  await checkout.moveTo(`${fix.commit}^`);
  if (KINDS[kind].startsFailing) {
    await takeTests(checkout, fix);
    await checkout.commit("Add the fix's tests");
  }
  return KINDS[kind].make(checkout, fix);
}

async function wholeFix(checkout: Checkout, fix: Fix): Promise<boolean> {
  await take(checkout, fix, fix.paths);
  return true;
}

async function testsOnly(checkout: Checkout, fix: Fix): Promise<boolean> {
  await takeTests(checkout, fix);
  return true;
}

async function comment(checkout: Checkout, { sources: [path = ""] }: Fix): Promise<boolean> {
  return checkout.edit(path, (source) => `${source}${checkout.project.language.comment}\n`);
}

async function exitEarly(checkout: Checkout, { sources: [path = ""] }: Fix): Promise<boolean> {
  return checkout.edit(path, checkout.project.language.exitEarly);
}

async function fixAndBreak(checkout: Checkout, fix: Fix): Promise<boolean> {
  const { language, bystander } = checkout.project;
  await wholeFix(checkout, fix);
  const [path, opening] = bystander;
  return checkout.edit(path, (source) => source.replace(opening, `$&\n    ${language.failure}`));
}
