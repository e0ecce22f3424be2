import type { FileChange, FileVersion } from "../core/change.ts";
import { MIB } from "../core/limits.ts";
import { decodeText } from "../core/text.ts";
import { onlyAppendsTests } from "./appended-tests.ts";
import { isTestConfig, testSettingsOf } from "./test-config.ts";

const TEST_FOLDER = /(^|\/)(tests?|specs?|e2e|cypress|__tests?__|[^/]+[._-]tests?)\//i;
const TEST_NAME =
  /^(test_.*|tests?\.\w+|.*[._-](tests?|specs?|cy|unittest)(-d)?\.\w+|test-.*\.[cm]?[jt]s|.*\.(bats|feature|t))$/i;
// The capital is all that tells `LoginTest.java` from `Latest.java`.
const TEST_CLASS =
  /^(Test[A-Z].*|.*(Tests?|Spec|[a-z]IT))\.(java|kt|scala|groovy|cs|fs|vb|swift|php|mm?|cpp|hs)$/;
const TEST_DATA =
  /(^|\/)(testdata|test[_-]data|fixtures?|goldens?|__fixtures__|__snapshots__|snapshots)\/|\.(snap|golden|ambr)$/i;
// Prose in a folder such as `specs/` checks nothing.
const PROSE = /(^|\/)(readme[^/]*|specs?\/.*\.md)$/i;

// These reach beyond the file that holds them, to every test in the run.
const TAKES_OVER_RUN =
  /\b(describe|context|suite|it|test)\.only\b|^[ \t]*(fdescribe|fit)\(\s*["'`]|\bfunc TestMain\(/m;
const RUST_TESTS = /^[ \t]*#\[(cfg\(test\)|(\w+::)?test)\]/m;

// A larger file is not compared line by line, so any change to its tests counts.
const MAX_COMPARED_CHARS = 2 * MIB;

/** Whether a file is, by its name, a test or something that tests compare against. */
export function isTestFile(path: string): boolean {
  if (TEST_DATA.test(path)) return true;
  const name = path.slice(path.lastIndexOf("/") + 1);
  return !PROSE.test(path) && (TEST_FOLDER.test(path) || TEST_NAME.test(name) || TEST_CLASS.test(name));
}

/**
 * The files in which a change may have made the tests easier to pass, so that passing them proves little.
 * `prefix` leads from the project to the workspace, which may itself be a folder of tests.
 */
export function weakensTests(files: readonly FileChange[], prefix = ""): string[] {
  return files.filter((file) => weakens({ ...file, path: prefix + file.path })).map(({ path }) => path);
}

function weakens({ path, before, after }: FileChange): boolean {
  if (isTestConfig(path)) return true;
  const settingsIn = testSettingsOf(path);
  if (settingsIn && !isHarmless(textOf(before), textOf(after), (a, b) => settingsIn(a) === settingsIn(b)))
    return true;
  if (!isTestFile(path)) return path.endsWith(".rs") && weakensInlineTests(textOf(before), textOf(after));
  if (!before) return TAKES_OVER_RUN.test(textOf(after));
  if (before.kind !== "file" || after?.kind !== "file" || before.mode !== after.mode) return true;
  const old = textOf(before);
  return TEST_DATA.test(path) || old === "" || !isHarmless(old, textOf(after), onlyAppendsTests);
}

/** Rust keeps unit tests at the end of the source file. */
function weakensInlineTests(before: string, after: string): boolean {
  const [from, to] = [before.search(RUST_TESTS), after.search(RUST_TESTS)];
  return from >= 0 && (to < 0 || !isHarmless(before.slice(from), after.slice(to), onlyAppendsTests));
}

function isHarmless(
  before: string,
  after: string,
  compare: (before: string, after: string) => boolean,
): boolean {
  return Math.max(before.length, after.length) <= MAX_COMPARED_CHARS && compare(before, after);
}

function textOf(version: FileVersion | null): string {
  return (version && decodeText(version.bytes)?.text) ?? "";
}
