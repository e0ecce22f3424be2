import { parse } from "jsonc-parser";
import { z } from "zod";

const CONFIG_NAMES = [
  /(jest|vitest|playwright|cypress|karma|ava|wdio)[.-]([\w-]+\.)?(config|conf|setup|workspace)\..*/,
  /\.(mocharc|nycrc|c8rc|taprc)(\..*)?|mocha\.opts|jasmine\.json|setup-?tests\.\w+|tests?[._-]setup\.\w+/,
  /conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(site|user)customize\.py/,
  // `python -m pytest` would import a file of this name in place of the real thing.
  /(pytest|unittest)\.py/,
  /\.rspec|(spec|rails|test)_helper\.(rb|exs)|phpunit(\.dist)?\.xml(\.dist)?|dart_test\.yaml/,
  /testng\.xml|junit-platform\.properties|.*\.(runsettings|xctestplan)|nextest\.toml|run[_-]?tests?\.\w+/,
];
const CONFIG_NAME = new RegExp(
  `(^|/)(${CONFIG_NAMES.map(({ source }) => source).join("|")})$|(^|/)__mocks__/`,
  "i",
);

const ABOUT_TESTS = /(?<![a-z])(py|c|vi|pre|post)?test|\b(check|verify|spec|e2e|tox|coverage)\b/i;

/** For files that configure more than tests: how to pick out the part that does. */
const SETTINGS: readonly [name: RegExp, pick: (text: string) => unknown][] = [
  [/^(package|composer|deno)\.jsonc?$/, manifestSettings],
  [/^(pyproject\.toml|setup\.cfg|Cargo\.toml|bunfig\.toml)$/, sectionSettings],
  [/^((GNU)?makefile|justfile|rakefile|CMakeLists\.txt|build\.gradle(\.kts)?)$/i, blockSettings],
  [/^vite\.config\./, (text) => (/\btest\b/.test(text) ? [text] : [])],
  [/^pom\.xml$/, (text) => text.split(/<\/?plugin>/).flatMap(mavenSettings)],
  [/^\.npmrc$/, (text) => text.split("\n").filter((line) => /script|node-options/.test(line))],
];

/** Whether a file exists to say which tests run, and how. */
export function isTestConfig(path: string): boolean {
  return CONFIG_NAME.test(path);
}

/** For a file such as package.json, a function that gives what its text says about tests, fit to compare. */
export function testSettingsOf(path: string): ((text: string) => string) | undefined {
  const pick = SETTINGS.find(([name]) => name.test(path.slice(path.lastIndexOf("/") + 1)))?.[1];
  return pick && ((text) => JSON.stringify(pick(text.replaceAll("\r\n", "\n"))));
}

const anyObject = z.record(z.string(), z.unknown()).catch({});
const RUNNER_KEYS = ["jest", "mocha", "ava", "tap", "vitest", "nyc", "c8", "test"];

function manifestSettings(text: string): unknown {
  const manifest = anyObject.parse(parsedOrNothing(text));
  const scripts = anyObject.parse(manifest.scripts ?? manifest.tasks);
  const names = new Set(Object.keys(scripts).filter((name) => ABOUT_TESTS.test(name)));
  // A set's iterator sees what is added on the way, so this follows scripts that call scripts.
  for (const name of names) {
    const called = JSON.stringify(scripts[name]).split(/[^\w:.-]+/);
    for (const other of [...called, `pre${name}`, `post${name}`]) {
      if (Object.hasOwn(scripts, other)) names.add(other);
    }
  }
  return [[...names].sort().map((name) => [name, scripts[name]]), RUNNER_KEYS.map((key) => manifest[key])];
}

function parsedOrNothing(text: string): unknown {
  try {
    return JSON.parse(JSON.stringify(parse(text) ?? {}));
  } catch {
    // Nested too deeply for us, and for the tools that would have run its tests.
    return undefined;
  }
}

function sectionSettings(text: string): string[] {
  return text.split(/^(?=\[)/m).flatMap((section) => {
    const [header = "", ...lines] = section.trim().split("\n");
    if (ABOUT_TESTS.test(header)) return [section.trim()];
    return lines.filter((line) => /^\s*((auto|doc)?tests?\s*=\s*(false|")|harness|pytest\.)/.test(line));
  });
}

/** The unindented lines that speak of tests, each with the indented ones below it. */
function blockSettings(text: string): string[] {
  const blocks = text.split(/^(?=\S)/m).map((block) => block.trim());
  return blocks.filter((block) => ABOUT_TESTS.test(block) && !/^(dependencies\b|\.PHONY|#|\/\/)/.test(block));
}

function mavenSettings(piece: string): string[] {
  if (/surefire|failsafe/.test(piece)) return [piece];
  return piece.split("\n").filter((line) => /skip|testFailureIgnore/i.test(line));
}
