import {
  type Command,
  type CommandArgument,
  forEachChild,
  parse,
  type Redirect,
  type SyntaxNode,
} from "unbash";
import { grouped } from "../../core/wording.ts";
import { folded } from "../names.ts";
import type { FileAccess } from "../paths.ts";

/** All that a command line would do, as far as its text tells. */
export interface CommandLine {
  /** Every simple command, wherever it stands. A wrapper and what it runs are one each. */
  parts: SimpleCommand[];
  redirections: { target: ShellWord; access: FileAccess }[];
  /** Whether the text tells all: no expansion, loop or function, and nothing that shells read differently. */
  isStatic: boolean;
  /** Why it could not be read to the end. */
  fault?: { code: "too_large" | "policy_denied"; reason: string };
}

export interface SimpleCommand {
  /** Such as `CI=1`, before the program. */
  assignments: string[];
  words: ShellWord[];
}

/** One word of a command, with its quotes removed. */
export interface ShellWord {
  value: string;
  /** False when the shell will expand it, so that `value` is only how it was written. */
  isKnown: boolean;
}

/** Words that only exist once the command runs, such as those that xargs reads. */
const UNKNOWN: ShellWord = { value: "…", isKnown: false };

const MAX_COMMAND_CHARS = 100_000;
const MAX_PARTS = 500;
const MAX_SYNTAX_DEPTH = 100;
// Each wrapper may parse the rest of the line again, so it counts as this many levels of syntax.
const WRAPPER_DEPTH = 10;
const TOO_DEEP: CommandLine["fault"] = { code: "too_large", reason: "it is nested too deeply" };

// The parser may scan to the end of the line for each of these, so they are counted before it starts.
const OPENER = /[$<>]\(|\$\[|<</g;
const MAX_OPENERS = 500;

const LITERAL_SYNTAX = new Set(["Word", "Literal", "SingleQuoted", "DoubleQuoted", "Assignment"]);
const STATIC_SYNTAX = new Set([
  ...LITERAL_SYNTAX,
  ...["Script", "Statement", "AndOr", "Pipeline", "Negation", "Command", "CompoundList", "Subshell"],
  ...["BraceGroup", "If", "Elif", "Redirected", "Redirect", "FileDescriptor"],
  ...["HereDoc", "HereDocDelimiter", "HereDocBody"],
]);

export function parseCommandLine(source: string): CommandLine {
  const line: CommandLine = { parts: [], redirections: [], isStatic: true };
  try {
    visitSource(line, source, 0);
  } catch (error) {
    // The parser sets no depth of its own for some syntax, such as a function whose body is a function.
    if (!(error instanceof RangeError)) throw error;
    line.fault = TOO_DEEP;
  }
  return line;
}

function visitSource(line: CommandLine, source: string, depth: number): void {
  line.fault ??= faultOf(source);
  if (!line.fault) visit(line, parse(source), depth);
}

function faultOf(source: string): CommandLine["fault"] {
  if (source.length > MAX_COMMAND_CHARS) {
    return { code: "too_large", reason: `it is longer than ${grouped(MAX_COMMAND_CHARS)} characters` };
  }
  if ((source.match(OPENER)?.length ?? 0) > MAX_OPENERS) {
    return {
      code: "too_large",
      reason: `it holds more than ${MAX_OPENERS} substitutions and here-documents`,
    };
  }
  return source.includes("\0") ? { code: "policy_denied", reason: "it holds a NUL" } : undefined;
}

function visit(line: CommandLine, node: SyntaxNode, depth: number): void {
  if (!hasRoom(line, depth)) return;
  const error = node.type === "Script" ? node.errors?.[0] : undefined;
  if (error) line.fault = { code: "policy_denied", reason: `it is not valid shell (${error.message})` };
  if (!STATIC_SYNTAX.has(node.type)) line.isStatic = false;
  if (node.type === "Command") addPart(line, partOf(node), depth);
  if (node.type === "Redirect") addRedirection(line, node);
  forEachChild(node, (child) => visit(line, child, depth + 1));
}

function addPart(line: CommandLine, part: SimpleCommand, depth: number): void {
  if (!hasRoom(line, depth)) return;
  line.parts.push(part);
  if (!part.words.every(({ isKnown }) => isKnown)) line.isStatic = false;
  const below = depth + WRAPPER_DEPTH;
  for (const inner of innerCommandsOf(part.words)) {
    if ("words" in inner) addPart(line, { assignments: [], words: inner.words }, below);
    else {
      // What an expansion puts into source can be any command at all.
      const unknown = inner.source.filter(({ isKnown }) => !isKnown);
      if (unknown.length > 0) line.parts.push({ assignments: [], words: unknown });
      visitSource(line, inner.source.map(({ value }) => value).join(" "), below);
    }
  }
}

function addRedirection(line: CommandLine, { operator, target }: Redirect): void {
  if (!target || (operator.endsWith("&") && /^(\d+-?|-)$/.test(target.value))) return;
  // dash reads `a &>file b` as two commands, where bash reads one.
  if (operator.startsWith("&")) line.isStatic = false;
  line.redirections.push({ target: wordOf(target), access: operator.includes(">") ? "write" : "read" });
}

function hasRoom(line: CommandLine, depth: number): boolean {
  if (depth > MAX_SYNTAX_DEPTH) line.fault ??= TOO_DEEP;
  if (line.parts.length > MAX_PARTS) {
    line.fault ??= { code: "too_large", reason: `it holds more than ${MAX_PARTS} commands` };
  }
  return line.fault === undefined;
}

function partOf({ prefix, name, args }: Command): SimpleCommand {
  return {
    assignments: prefix.flatMap((each) => (each.type === "Assignment" ? [each.text] : [])),
    words: name ? [name, ...args].map(wordOf) : [],
  };
}

function wordOf(node: CommandArgument): ShellWord {
  return { value: node.type === "Word" ? node.value : node.text, isKnown: isLiteral(node) };
}

function isLiteral(node: SyntaxNode): boolean {
  if (!LITERAL_SYNTAX.has(node.type)) return false;
  let isAllLiteral = true;
  forEachChild(node, (child) => {
    isAllLiteral &&= isLiteral(child);
  });
  return isAllLiteral;
}

/** What a command runs in its turn: a program with its arguments, or words to be read as shell source. */
type InnerCommand = { words: ShellWord[] } | { source: ShellWord[] };

interface Wrapper {
  /** The options that take the next word as their value. */
  valued?: RegExp;
  /** How many words stand between the options and the command. */
  operands?: number;
}

const WRAPPERS = new Map<string, Wrapper>(
  Object.entries({
    builtin: {},
    busybox: {},
    command: {},
    doas: { valued: /^-[uC]$/ },
    env: { valued: /^(-\w*[uCP]|--(unset|chdir))$/ },
    exec: { valued: /^-a$/ },
    flock: { valued: /^-[wE]$/, operands: 1 },
    ionice: { valued: /^-[cn]$/ },
    nice: { valued: /^(-n|--adjustment)$/ },
    nohup: {},
    setsid: {},
    stdbuf: { valued: /^-[ioe]$/ },
    sudo: { valued: /^(-\w*[ughpCDRTU]|--(user|group|chdir))$/ },
    time: { valued: /^(-[fo]|--(format|output))$/ },
    timeout: { valued: /^(-[sk]|--(signal|kill-after))$/, operands: 1 },
    xargs: { valued: /^(-\w*[adEILnPs]|--(max-args|max-procs|delimiter|arg-file))$/ },
  }),
);
const SHELLS = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

function innerCommandsOf([name, ...args]: ShellWord[]): InnerCommand[] {
  const program = programOf(name?.value);
  if (SHELLS.includes(program)) return shellSource(args);
  if (program === "eval") return [{ source: args }];
  if (program === "trap") return [{ source: afterOptions(args).slice(0, 1) }];
  if (program === "find") return findActions(args);
  const wrapper = WRAPPERS.get(program);
  // `command -v git` only looks the name up.
  if (!wrapper || (program === "command" && /^-[vV]$/.test(args[0]?.value ?? ""))) return [];
  if (program === "env" && args.some(({ value }) => /^(-[iv]*S|--split-string)/.test(value))) {
    return [{ words: [UNKNOWN] }];
  }
  const rest = afterOptions(args, wrapper.valued).slice(wrapper.operands);
  if (program === "flock" && /^(-c|--command)$/.test(rest[0]?.value ?? ""))
    return [{ source: rest.slice(1, 2) }];
  const start = rest.findIndex(({ value }) => !/^\w+=/.test(value));
  if (start < 0) return [];
  return [{ words: [...rest.slice(start), ...(program === "xargs" ? [UNKNOWN] : [])] }];
}

function shellSource(args: ShellWord[]): InnerCommand[] {
  const operands = afterOptions(args, /^([-+]\w*[oO]|--(rcfile|init-file))$/);
  const options = args.slice(0, args.length - operands.length).map(({ value }) => value);
  const has = (pattern: RegExp) => options.some((option) => pattern.test(option));
  if (has(/^-\w*c/)) return [{ source: operands.slice(0, 1) }];
  if (has(/^--(version|help)$/)) return [];
  // With no script named, a shell runs whatever arrives on its input.
  return operands[0]?.isKnown && !has(/^-\w*s/) ? [] : [{ words: [UNKNOWN] }];
}

function findActions(args: ShellWord[]): InnerCommand[] {
  const actions: ShellWord[][] = [];
  let open: ShellWord[] | undefined;
  for (const word of args) {
    if (word.value === ";" || word.value === "+") open = undefined;
    else if (open) open.push(word.value.includes("{}") ? { ...word, isKnown: false } : word);
    else if (/^-(exec|ok)(dir)?$/.test(word.value)) {
      open = [];
      actions.push(open);
    }
  }
  return actions.map((words) => ({ words }));
}

function afterOptions(args: ShellWord[], valued?: RegExp): ShellWord[] {
  let at = 0;
  for (let word = args[at]; word && (isOption(word) || word.value.startsWith("+")); word = args[at]) {
    at += valued?.test(word.value) ? 2 : 1;
    if (word.value === "--") break;
  }
  return args.slice(at);
}

/** `git`, for `/usr/bin/git` and for `GIT.EXE` too. */
export function programOf(typed = ""): string {
  return folded(typed.split(/[\\/]/).at(-1) ?? "").replace(/\.(exe|cmd|bat)$/, "");
}

export function isOption({ value }: ShellWord): boolean {
  return value.startsWith("-");
}
