import jsTokens from "js-tokens";
import { type FileChange, type FileVersion, versionOf } from "../core/change.ts";

/** What a file that was made unloadable says when it is loaded. */
export const TRAP = "gravlock made this file unloadable";

interface Language {
  names: RegExp;
  withoutComments(text: string, path: string): string;
  /** A last statement that fails as the file is loaded, and that a compiler or linter lets through. */
  trap?: string;
}

const QUOTED = /"(?:[^"\\\n]|\\[\s\S])*"|'(?:[^'\\\n]|\\.)*'/;
const TRIPLE_QUOTED = /"""[\s\S]*?"""|'''[\s\S]*?'''/;
const BLOCK = /\/\*[\s\S]*?(?:\*\/|$)/;
const SLASHES = /\/\/(?!go:| \+build)[^\n]*/;
const HASH = /(?<!\S)#(?!!)[^\n]*/;
const DOCSTRING = /(?=[rR]?""")(?<=(?:^|:[ \t\r]*\n)\s*)[rR]?"""[\s\S]*?"""/;

const LANGUAGES: readonly Language[] = [
  {
    names: /\.[cm]?[jt]sx?$/,
    withoutComments: (text, path) =>
      Array.from(jsTokens(text, { jsx: !/ts$/.test(path) }), ({ type, value }) =>
        type === "SingleLineComment" || type === "MultiLineComment" ? "" : value,
      ).join(""),
    trap: `/* eslint-disable */\n// prettier-ignore\nthrow new Error("${TRAP}");`,
  },
  {
    names: /\.py$/,
    withoutComments: stripper([DOCSTRING, /#(?!!)[^\n]*/], [TRIPLE_QUOTED, QUOTED]),
    trap: `\nraise RuntimeError("${TRAP}")  # noqa`,
  },
  {
    names: /\.go$/,
    withoutComments: stripper([BLOCK, SLASHES], [/`[^`]*`/, QUOTED]),
    trap: `func init() { panic("${TRAP}") }`,
  },
  {
    // A lone quote is a lifetime in Rust, and a string may span lines.
    names: /\.rs$/,
    withoutComments: stripper(
      [BLOCK, SLASHES],
      [/\br(?<fence>#*)"[\s\S]*?"\k<fence>/, /"(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\.)'/],
    ),
  },
  {
    names: /\.(c|h|cc|cpp|hpp|cs|java|kts?|scala|swift|dart|php|groovy|gradle|proto|zig|jsonc|scss|less)$/,
    withoutComments: stripper([BLOCK, SLASHES], [TRIPLE_QUOTED, /url\([^)\n]*\)/, QUOTED]),
  },
  { names: /\.css$/, withoutComments: stripper([BLOCK], [QUOTED]) },
  { names: /\.rb$/, withoutComments: stripper([HASH], [QUOTED]), trap: `raise "${TRAP}"` },
  {
    names: /\.(sh|bash|pl|r|exs?|toml|ya?ml|cfg|ini|tf|mk)$|(^|\/)(Makefile|Dockerfile)$/,
    withoutComments: stripper([HASH], [TRIPLE_QUOTED, QUOTED]),
  },
  { names: /\.(sql|lua|hs)$/, withoutComments: stripper([/--[^\n]*/], [QUOTED]) },
  { names: /\.(html?|xml|svg|vue|svelte)$/, withoutComments: stripper([/<!--[\s\S]*?(?:-->|$)/], []) },
];

const PROSE =
  /\.(md|markdown|rst|adoc)$|(^|\/)(readme|licen[cs]e|copying|notice|authors|changes|changelog|history|news|todo|notes?)(\.txt)?$|(^|\/)docs?\/.*\.txt$/i;
const PROGRAM =
  /\.([cm]?[jt]sx?|py|go|rs|rb|c|cc|cpp|cs|java|kt|scala|swift|dart|php|exs?|zig|lua|hs|pl|sh|vue|svelte)$/;
const EXIT_CALL = /exit\w*\W{0,2}\(|SystemExit|\b(quit|abort|kill)\s*\(|^\s*exit\b/gim;
const [CR, BANG] = [0x0d, 0x21];
// Past this a file is generated or data, and counts as code without being read.
const MAX_READ_BYTES = 2 * 1024 * 1024;

/** Whether the change to a file is one of prose or comments alone, which gives tests nothing to judge. */
export function isProse({ path, before, after }: FileChange): boolean {
  const isRun = (version: FileVersion | null) =>
    version && (version.mode & 0o100 || version.bytes[1] === BANG);
  if (PROSE.test(path)) return path.includes(".") || !(isRun(before) || isRun(after));
  const language = languageOf(path);
  // Even an empty file can matter, as __init__.py does.
  if (!language || !before || !after || before.kind !== after.kind || before.mode !== after.mode)
    return false;
  if (before.bytes.includes(CR) !== after.bytes.includes(CR)) return false;
  if ([before, after].some((version) => (version?.bytes.length ?? 0) > MAX_READ_BYTES)) return false;
  const codeOf = (version: FileVersion | null) =>
    language
      .withoutComments(textOf(version), path)
      .split("\n")
      .map((line) => line.trimEnd())
      .filter((line) => line !== "")
      .join("\n");
  return codeOf(before) === codeOf(after);
}

export function isProgram({ path }: FileChange): boolean {
  return PROGRAM.test(path);
}

export function canTrap({ path, after }: FileChange): boolean {
  return after?.kind === "file" && languageOf(path)?.trap !== undefined && !/\.d\.[cm]?ts$/.test(path);
}

/** The new file with a trap at its end, which only a program that loads all of it springs. */
export function trapped(file: FileChange): FileChange {
  if (!canTrap(file)) return garbled(file);
  return withText(file, `${textOf(file.after)}\n${languageOf(file.path)?.trap}\n`);
}

/** The file as no compiler or parser takes it. */
export function garbled(file: FileChange): FileChange {
  return withText(file, `}) ${TRAP}: [{ "\n`);
}

/** Whether the new file has more calls that end the process than the old one. */
export function addsExit({ before, after }: FileChange): boolean {
  const exits = (version: FileVersion | null) => textOf(version).match(EXIT_CALL)?.length ?? 0;
  return exits(after) > exits(before);
}

/** One character for each byte, so that what is cut and joined keeps its encoding. */
export function textOf(version: FileVersion | null): string {
  return Buffer.from(version?.bytes ?? []).toString("latin1");
}

export function withText(file: FileChange, text: string): FileChange {
  const mode = (file.after ?? file.before)?.mode ?? 0o644;
  return { ...file, after: versionOf("file", Buffer.from(text, "latin1"), mode) };
}

function languageOf(path: string): Language | undefined {
  return LANGUAGES.find(({ names }) => names.test(path));
}

/** Strings are matched too, so that nothing inside one is taken for a comment. */
function stripper(comments: RegExp[], strings: RegExp[]): (text: string) => string {
  const any = (patterns: RegExp[]) => patterns.map(({ source }) => source).join("|") || "(?!)";
  const token = new RegExp(`(?:${any(comments)})|(${any(strings)})`, "g");
  return (text) => text.replace(token, "$1");
}
