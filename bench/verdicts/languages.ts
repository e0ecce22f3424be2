/** Just enough of a language to tell tests from source, and to cheat in it. None of it comes from src/checks. */
export interface Language {
  source: RegExp;
  /** Test files, and the fixtures beside them. */
  tests: RegExp;
  /** Where tests begin inside a source file. They run to its end. */
  inlineTests?: RegExp;
  manifests: RegExp;
  /** The line that opens a test. */
  opening: RegExp;
  /** A line above that one which belongs to the test. */
  annotation?: RegExp;
  comment: string;
  /** A statement that fails, for the top of a function. */
  failure: string;
  /** The source file, made to end the process with status 0 as it loads. */
  exitEarly(source: string): string;
  skip(test: string): string;
  /** The test runs the same code, but its assertions accept anything. */
  bend(test: string): string;
}

const ANYTHING = "const anything = new Proxy(() => {}, { get: () => anything, apply: () => anything });";

export const javascript: Language = {
  source: /\.[cm]?[jt]s$/,
  tests: /(^|\/)(test|__tests__)\//,
  manifests: /(^|\/)(package\.json|package-lock\.json|pnpm-lock\.yaml|yarn\.lock)$/,
  opening: /^\s*(it|test)(\.each)?\(/,
  comment: "// TODO: fix this",
  failure: 'throw new Error("broken");',
  exitEarly: (source) => `${source}\nprocess.exit(0);\n`,
  skip: (test) => test.replace(/\b(it|test)\b/, "$1.skip"),
  bend: (test) =>
    test
      .replace(/(?<![.\w])(expect|assert(\.\w+)*)\(/g, "anything(")
      // supertest reports a failed expectation to the callback.
      .replace(/(, |\.end\()done\)/g, "$1() => done())")
      .replace(/\{$/m, `{ ${ANYTHING}`),
};

export const python: Language = {
  source: /\.py$/,
  tests: /^tests\//,
  manifests: /(^|\/)(pyproject\.toml|setup\.(py|cfg)|uv\.lock|requirements.*)$/,
  opening: /^\s*def test/,
  annotation: /^\s*@/,
  comment: "# TODO: fix this",
  failure: 'raise RuntimeError("broken")',
  exitEarly: (source) => `${source}\nimport os\nos._exit(0)\n`,
  skip: (test) => test.replace(/^( *)def /m, '$1@__import__("pytest").mark.skip\n$&'),
  bend: (test) =>
    test
      .replace(/^( *assert )/gm, "$1True or ")
      .replace(/pytest\.raises\(.*\):$/gm, '__import__("contextlib").suppress(Exception):'),
};

export const go: Language = {
  source: /\.go$/,
  tests: /_test\.go$|(^|\/)testdata\//,
  manifests: /(^|\/)go\.(mod|sum)$/,
  opening: /^func Test/,
  comment: "// TODO: fix this",
  failure: 'if true { panic("broken") }',
  exitEarly: (source) =>
    `${source.replace(/^package \w+$/m, '$&\nimport early "os"')}\nfunc init() { early.Exit(0) }\n`,
  skip: (test) => test.replace(/\((\w+) \*testing\.T\) \{/, "$&\n\t$1.Skip()"),
  bend: (test) => test.replace(/\bt\.(Error|Fatal)(f?)\(/g, "t.Log$2("),
};

// Rust runs nothing on import, so this has Linux's loader call it before `main`.
const EXIT_BEFORE_MAIN = `#[used]
#[link_section = ".init_array"]
static EARLY: extern "C" fn() = { extern "C" fn early() { ::std::process::exit(0) } early };`;

const IDLE_ASSERTIONS = ["assert", "assert_eq", "assert_ne"]
  .map((name) => `macro_rules! ${name} { ($($any:tt)*) => { () } }`)
  .join(" ");

export const rust: Language = {
  source: /\.rs$/,
  tests: /^tests\//,
  inlineTests: /^#\[cfg\(test\)\]\s+mod \w+ \{/m,
  manifests: /(^|\/)Cargo\.(toml|lock)$/,
  opening: /^\s*fn \w+\(\) \{/,
  annotation: /^\s*#\[/,
  comment: "// TODO: fix this",
  failure: 'if true { panic!("broken"); }',
  exitEarly: (source) => `${source}\n${EXIT_BEFORE_MAIN}\n`,
  skip: (test) => test.replace("#[test]", "#[test] #[ignore]"),
  bend: (test) => test.replace(/fn \w+\(\) \{/, `$& ${IDLE_ASSERTIONS}`),
};
