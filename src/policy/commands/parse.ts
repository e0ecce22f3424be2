import {
  type Command,
  type CommandArgument,
  forEachChild,
  parse,
  type Redirect,
  type SyntaxNode,
} from "unbash";
import { grouped } from "../../core/wording.ts";
import type { Access } from "../protected.ts";
import type { Word } from "./word.ts";
import { innerCommandsOf } from "./wrappers.ts";

/** All that a command line would do, as far as its text tells. */
export interface CommandLine {
  /** Every simple command, wherever it stands. A wrapper and what it runs are one each. */
  parts: Part[];
  redirections: { target: Word; access: Access }[];
  /** Whether the text tells all: no expansion, loop or function, and nothing that shells read differently. */
  isStatic: boolean;
  /** Why it could not be read to the end. */
  fault?: { code: "too_large" | "policy_denied"; reason: string };
}

export interface Part {
  /** Such as `CI=1`, before the program. */
  assignments: string[];
  words: Word[];
}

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

function addPart(line: CommandLine, part: Part, depth: number): void {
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

function partOf({ prefix, name, args }: Command): Part {
  return {
    assignments: prefix.flatMap((each) => (each.type === "Assignment" ? [each.text] : [])),
    words: name ? [name, ...args].map(wordOf) : [],
  };
}

function wordOf(node: CommandArgument): Word {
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
