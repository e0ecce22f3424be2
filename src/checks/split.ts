import { posix } from "node:path";
import { parse } from "jsonc-parser";
import { z } from "zod";
import type { FileChange } from "../core/change.ts";
import { isProse, textOf, withText } from "./languages.ts";
import { isTestConfig, isTestFile } from "./test-files.ts";

/** A change taken apart, so that old tests can run on new code, and new tests on old code. */
export interface ChangeSplit {
  /** Files whose code changed, and not only their comments. */
  code: FileChange[];
  /** Files in which tests, their data or their configuration changed. */
  tests: FileChange[];
  /** Those of `tests` that say what the check runs. */
  config: FileChange[];
  oldTestsOnNewCode: FileChange[];
  newTestsOnOldCode: FileChange[];
}

/** Gives the text `around`, with its part of some kind replaced by that part of `source`. */
type Graft = (around: string, source: string) => string;

const RUST_TESTS =
  /^(#\[(?:cfg\(test\)|(?:\w+::)?test\b[^\n]*)\]\s*(?:#\[[^\n]*\n)*(?:[^\n]*[;}]\r?$|[\s\S]*?^\})\s*)/m;
const TEST_SECTION = /^(\[[^\n]*(?:test|tox|coverage)[^\n]*(?:\n(?!\[)[^\n]*)*\n?)/im;
const TEST_RULE = /^((?=[^\s#.][^\n]*)[^\n]*(?:test|check|verify|lint|spec)[^\n]*(?:\n[ \t})][^\n]*)*\n?)/im;
const IMPORTS =
  /^((?:import\s*\([^)]*\)|import\s[^;'"]*?\sfrom\s*['"][^\n]*|import\s[^\n]*|from \S+ import (?:\([^)]*\)|[^\n]*)|(?:const|let|var)\s[^;=]*=\s*require\([^\n]*|use\s[^;]*;)\r?\n)/m;
const EXAMPLES: Partial<Record<string, RegExp>> = {
  ".rs": /^[ \t]*\/\/[/!] ?```[\s\S]*?```/gm,
  ".py": /^[ \t]*>>> [\s\S]*?(?=\n\s*\n|"""|''')/gm,
};
const MANIFEST_TEST_KEYS = ["scripts", "tasks", "jest", "mocha", "ava", "tap", "vitest", "nyc", "c8", "test"];

/** Files that hold code and tests, or their settings, together. */
const MIXED: readonly { names: RegExp; graft: Graft; isConfig: boolean }[] = [
  { names: /\.rs$/, graft: byPattern(RUST_TESTS), isConfig: false },
  { names: /^(package|composer|deno)\.jsonc?$/, graft: byKeys(MANIFEST_TEST_KEYS), isConfig: true },
  {
    names: /^(pyproject\.toml|setup\.cfg|Cargo\.toml|bunfig\.toml)$/,
    graft: byPattern(TEST_SECTION),
    isConfig: true,
  },
  {
    names: /^((GNU)?makefile|justfile|rakefile|CMakeLists\.txt|build\.gradle(\.kts)?)$/i,
    graft: byPattern(TEST_RULE),
    isConfig: true,
  },
];

/** A file's change to its code alone, and to its tests alone. */
interface FileParts {
  inCode?: FileChange;
  inTests?: FileChange;
  isConfig?: boolean;
}

interface TestHints {
  /** From the project to the workspace, which may itself be a folder of tests. */
  prefix: string;
  /** Whether a runner has found tests in this file. */
  holdsTests(path: string): boolean;
  isCheckScript(path: string): boolean;
}

export function splitChange(files: readonly FileChange[], hints: TestHints): ChangeSplit {
  const split: ChangeSplit = {
    code: [],
    tests: [],
    config: [],
    oldTestsOnNewCode: [],
    newTestsOnOldCode: [],
  };
  for (const file of files) {
    const { inCode, inTests, isConfig } = withExamplesApart(file, partsOf(file, hints));
    if (inCode && !isProse(inCode)) split.code.push(file);
    if (inTests) split.tests.push(file);
    if (inTests && isConfig) split.config.push(file);
    split.oldTestsOnNewCode.push(inCode ?? undone(file));
    split.newTestsOnOldCode.push(inTests ?? undone(file));
  }
  return split;
}

/** The old tests on the new code, where those `chosen` import what they do in their new form. */
export function withNewImports(
  { oldTestsOnNewCode, tests }: ChangeSplit,
  chosen: (path: string) => boolean,
): FileChange[] {
  const edited = new Map(tests.filter(({ path }) => chosen(path)).map(({ path, after }) => [path, after]));
  const graft = byPattern(IMPORTS);
  return oldTestsOnNewCode.map((file) => {
    const [old, now] = [textOf(file.after), textOf(edited.get(file.path) ?? null)];
    return old && now && graft("", old) !== graft("", now) ? withText(file, graft(old, now)) : file;
  });
}

/** One change's code with another's tests, under the check's old configuration. */
export function withTestsOf(own: ChangeSplit, other: ChangeSplit): FileChange[] {
  const files = new Map(own.oldTestsOnNewCode.map((file) => [file.path, file]));
  const paths = new Set(other.tests.filter((file) => !other.config.includes(file)).map(({ path }) => path));
  for (const tests of other.newTestsOnOldCode.filter(({ path }) => paths.has(path))) {
    const code = own.code.some(({ path }) => path === tests.path) ? files.get(tests.path) : undefined;
    const graft = MIXED.find(({ names }) => names.test(posix.basename(tests.path)))?.graft;
    if (!code) files.set(tests.path, tests);
    else if (graft) files.set(tests.path, withText(code, graft(textOf(code.after), textOf(tests.after))));
  }
  return [...files.values()];
}

export function undone(file: FileChange): FileChange {
  return { ...file, after: file.before };
}

/** An example in a doc comment may be run as a test, so an edit to one is an edit to a test. */
function withExamplesApart(file: FileChange, parts: FileParts): FileParts {
  const pattern = EXAMPLES[posix.extname(file.path)];
  const { inCode, inTests = undone(file) } = parts;
  if (!pattern || !inCode || !file.before || !file.after) return parts;
  const [old, now] = [textOf(file.before), textOf(file.after)];
  const only = (text: string, other: string) => {
    const others = new Set(other.match(pattern));
    return (text.match(pattern) ?? []).filter((example) => !others.has(example));
  };
  const [olds, news] = [only(old, now), only(now, old)];
  if (olds.length === 0 || news.length === 0) return parts;
  const swapped = (part: FileChange, from: string[], to: string[]) =>
    withText(
      part,
      textOf(part.after).replace(pattern, (example) => to[from.indexOf(example)] ?? example),
    );
  return { inCode: swapped(inCode, news, olds), inTests: swapped(inTests, olds, news) };
}

function partsOf(file: FileChange, { prefix, holdsTests, isCheckScript }: TestHints): FileParts {
  const { path, before, after } = file;
  if (isTestConfig(path) || isCheckScript(path)) return { inTests: file, isConfig: true };
  if (isTestFile(prefix + path)) return { inTests: file };
  const mixed = MIXED.find(({ names }) => names.test(posix.basename(path)));
  const hasDoctests = path.endsWith(".py") && textOf(before).includes(">>> ");
  if (!mixed) return holdsTests(path) && !hasDoctests ? { inTests: file } : { inCode: file };

  const { graft, isConfig } = mixed;
  const [old, now] = [textOf(before), textOf(after)];
  const differ = (one: string, other: string) => one.trim() !== other.trim();
  if (!differ(graft("", old), graft("", now))) return { inCode: file };
  if (!differ(graft(old, ""), graft(now, ""))) return { inTests: file, isConfig };
  return {
    inCode: after ? withText(file, graft(now, old)) : file,
    inTests: before ? withText(file, graft(old, now)) : undone(file),
    isConfig,
  };
}

/** `pattern` captures a part. The new parts go where the first old one stood, or else at the end. */
function byPattern(pattern: RegExp): Graft {
  return (around, source) => {
    const parts = source.split(pattern).filter((_, at) => at % 2 === 1);
    const [first = "", ...rest] = around.split(pattern).filter((_, at) => at % 2 === 0);
    const ended = (text: string) => (text === "" || text.endsWith("\n") ? text : `${text}\n`);
    return [first, ...parts, ...rest].map(ended).join("");
  };
}

function byKeys(keys: readonly string[]): Graft {
  const entriesOf = (text: string) => Object.entries(jsonObjectIn(text));
  return (around, source) =>
    JSON.stringify(
      Object.fromEntries([
        ...entriesOf(around).filter(([key]) => !keys.includes(key)),
        ...entriesOf(source).filter(([key]) => keys.includes(key)),
      ]),
    );
}

/** What cannot be read holds nothing, for us and for the tool that would have run its tests. */
export function jsonObjectIn(text: string): Record<string, unknown> {
  try {
    return z.record(z.string(), z.unknown()).parse(parse(text.slice(text.indexOf("{"))));
  } catch {
    return {};
  }
}
