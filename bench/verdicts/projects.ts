import { go, javascript, type Language, python, rust } from "./languages.ts";

export interface Project {
  /** Also its folder among the clones. */
  name: string;
  url: string;
  /** Fixes are sought from this commit back, and all of them run on its dependencies. */
  pin: string;
  /** The most fixes to take: fewer where the suite is slow. */
  count: number;
  language: Language;
  install?: string;
  command: string;
  /** The part of a monorepo that the command tests. */
  folder?: string;
  /** A tested function to break beside the fix: its file, and its opening up to the body. */
  bystander: [path: string, opening: RegExp];
}

const NPM = "npm install --ignore-scripts --no-package-lock";
// pnpm 11 needs Node 22.
const PNPM =
  "npx --yes pnpm@10 install --frozen-lockfile --ignore-scripts --config.manage-package-manager-versions=false";

export const PROJECTS: readonly Project[] = [
  {
    name: "express",
    url: "https://github.com/expressjs/express",
    pin: "a3714473feb3d2908add734d340e7755fd85e0a3",
    count: 8,
    language: javascript,
    install: NPM,
    command: "npm test",
    bystander: ["lib/response.js", /^res\.vary = .*\{$/m],
  },
  {
    name: "picomatch",
    url: "https://github.com/micromatch/picomatch",
    pin: "4f41a8edade7a5ab19832f7b40ecce46b288767f",
    count: 14,
    language: javascript,
    install: NPM,
    command: "npm run mocha",
    bystander: ["lib/scan.js", /^(const scan|module\.exports) = .*\{$/m],
  },
  {
    name: "ufo",
    url: "https://github.com/unjs/ufo",
    pin: "11308c0bb5cb4a4bc3bfcbdc5c03177b097423e6",
    count: 6,
    language: javascript,
    install: PNPM,
    command: "npx vitest run",
    bystander: ["src/utils.ts", /^export function isRelative\(.*\{$/m],
  },
  {
    name: "vue",
    url: "https://github.com/vuejs/core",
    pin: "e2bede96134f757aad5c5b33ac9be055022dbfc8",
    count: 3,
    language: javascript,
    install: PNPM,
    // One test is timed, and allows itself longer under CI.
    command: "CI=true npx vitest run --project unit packages/reactivity",
    folder: "packages/reactivity/",
    bystander: ["packages/reactivity/src/ref.ts", /^export function customRef\b[^{]*\{$/m],
  },
  {
    name: "click",
    url: "https://github.com/pallets/click",
    pin: "1d038f270701498433cb432f54db89f95f07a845",
    count: 4,
    language: python,
    command: "PYTHONPATH=src python3 -m pytest",
    bystander: ["src/click/termui.py", /^def unstyle\(.*:$/m],
  },
  {
    name: "sqlparse",
    url: "https://github.com/andialbrecht/sqlparse",
    pin: "ec0af5bf6345750d84274bc5c857d4a75b88619b",
    count: 18,
    language: python,
    command: "python3 -m pytest",
    bystander: ["sqlparse/cli.py", /^def create_parser\(.*:$/m],
  },
  {
    name: "pflag",
    url: "https://github.com/spf13/pflag",
    pin: "5fdac2d16c16d60605cb8baa887e8c5c38ef623f",
    count: 7,
    language: go,
    command: "go test ./...",
    bystander: ["count.go", /^func \(i \*countValue\) Set\(.*\{$/m],
  },
  {
    name: "semver",
    url: "https://github.com/Masterminds/semver",
    pin: "71f2b39f5a1f18100def1d01ef4f59576e4c6da2",
    count: 8,
    language: go,
    command: "go test ./...",
    bystander: ["collection.go", /^func \(c Collection\) Swap\(.*\{$/m],
  },
  {
    name: "json-rust",
    url: "https://github.com/maciejhirsz/json-rust",
    pin: "0775592d339002ab148185264970c2a6e30b5d37",
    count: 5,
    language: rust,
    // Without the examples in its documentation, each of which is compiled as a program.
    command: "cargo test --tests",
    bystander: ["src/lib.rs", /^pub fn stringify_pretty\b[^{]*\{$/m],
  },
];
