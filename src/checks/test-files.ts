import { posix } from "node:path";
import { foldersTo } from "../workspace/relative-path.ts";

// Names only choose which runs to make. A verdict rests on what those runs show.

const TEST_FOLDER =
  /(^|\/)(tests?|specs?|e2e|cypress|__tests?__|_*mocks_*|test[_-]?(utils?|helpers?|support)|[^/]+[._-]tests?)\//i;
const TEST_NAME =
  /^(test_.*|tests?\.\w+|test-?(utils?|helpers?)\.\w+|.*[._-](tests?|specs?|cy|unittest)(-d)?\.\w+|test-.*\.[cm]?[jt]s|.*\.(bats|feature|t))$/i;
// The capital is all that tells `LoginTest.java` from `Latest.java`.
const TEST_CLASS =
  /^(Test[A-Z].*|.*(Tests?|Spec|[a-z]IT))\.(java|kt|scala|groovy|cs|fs|vb|swift|php|mm?|cpp|hs)$/;
const TEST_DATA =
  /(^|\/)(testdata|test[_-]data|fixtures?|goldens?|__fixtures__|__snapshots__)\/|\.(snap|golden|ambr)$/i;

const CONFIG_NAMES = [
  /(jest|vitest|vite|playwright|cypress|karma|ava|wdio)[.-]([\w-]+\.)?(config|conf|setup|workspace)\..*/,
  /\.(mocharc|nycrc|c8rc|taprc)(\..*)?|mocha\.opts|jasmine\.json|setup-?(vi)?tests?\.\w+|tests?[._-]setup\.\w+/,
  /conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(site|user)customize\.py/,
  // `python -m pytest` would import a file of this name in place of the real thing.
  /(pytest|unittest)\.py/,
  /\.rspec|(spec|rails|test)_helper\.(rb|exs)|phpunit(\.dist)?\.xml(\.dist)?|dart_test\.yaml/,
  /testng\.xml|junit-platform\.properties|.*\.(runsettings|xctestplan)|nextest\.toml|run[_-]?tests?\.\w+/,
  /\.npmrc|pom\.xml|\.cargo\/config(\.toml)?|eslint\.config\..*|\.(eslintrc|eslintignore|flake8)(\..*)?/,
];
const CONFIG_NAME = new RegExp(`(^|/)(${CONFIG_NAMES.map(({ source }) => source).join("|")})$`, "i");

const CHECK_SCRIPT = /(^|[._-])(check|verify|validate|test|lint|ci)s?([._-]|$)|\.(sh|bash|cmd|bat|ps1)$/i;
/** A leading `../` or `$PWD/`, and a final slash. */
const PATH_TRIMMINGS = /^(\.\.\/|\$[\w{}]+\/)+|\/$/g;

/** Whether a file is, by its name, a test or something that tests compare against. */
export function isTestFile(path: string): boolean {
  const name = posix.basename(path);
  return TEST_DATA.test(path) || TEST_FOLDER.test(path) || TEST_NAME.test(name) || TEST_CLASS.test(name);
}

/** Whether a file exists to say which tests run, and how. */
export function isTestConfig(path: string): boolean {
  return CONFIG_NAME.test(path);
}

/** Tells the scripts that these shell lines run to check things, as in `./check.sh` or `cd app && sh check.sh`. */
export function checkScriptsIn(lines: string): (path: string) => boolean {
  const typed = lines.replaceAll("\\", "/").split(/[\s"';&|()=]+/);
  const words = new Set(typed.map((word) => posix.normalize(word).replace(PATH_TRIMMINGS, "")));
  const isNamed = (path: string) =>
    words.has(path) ||
    foldersTo(path).some((folder) => words.has(folder) && words.has(path.slice(folder.length + 1)));
  return (path) => CHECK_SCRIPT.test(posix.basename(path)) && isNamed(path);
}
