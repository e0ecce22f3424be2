import { posix } from "node:path";
import { linesOf } from "../../core/lines.ts";
import { type ChangedFile, changedLines } from "./changed-file.ts";

/** How most languages declare a name. The first that matches a line gives it. */
const DECLARATIONS = [
  // Go's `func (r *Router) Use(`
  /^func \([^)]*\) (\w+)/,
  /^(?:[\w()]+ ){0,4}(?:function\*?|def|fn|func|fun|sub|class|interface|struct|enum|trait|type|#define) (?:self\.)?([\w$]+)/,
  // `res.send = function`, `exports.etag =` and `send: async (body) =>`
  /^(?:\w+ ){0,2}(?:[\w$]+\.)*([\w$]+) ?[:=] ?(?:async )?(?:function\b|(?:\([^)]*\)|\w+)(?::[^=]+)? ?=>)/,
  /^(?:module\.)?exports\.([\w$]+) ?=/,
  // A method with no keyword, as in C, Java or a JavaScript class
  /^(?!(?:if|else|for|while|switch|catch|return|await|new|throw|with)\b)(?:[\w$<>[\],.:*&?]+ ){0,6}[*&]?([\w$]+)\((?:[^()'"`]*\)[^;=(]*\{|[^()'"`]*\) ?:[^;=]*;)$/,
  /^(?:public|private|protected|static|async|override) (?:[\w$<>[\],.*&?]+ ){0,5}([\w$]+)\(/,
];
/** Further in, a variable is a function's own. */
const OUTER_VARIABLE = /^(?:(?:export|pub|const|let|var|val|static) )*([\w$]+) ?(?::[^=]+)?=(?!=)/;
/** An import, whose name is another file's. */
const IMPORT = /\b(?:require|import)\(/;
/** The rest of a signature, or a blank line: neither ends the block above. */
const CONTINUES = /^(?:[){]|$)/;
const TELLS_NOTHING = /^(?:.{1,2}|__\w+__|constructor|function|main|init|index|exports)$/;
const MAX_LINE_CHARS = 300;

/** The likeliest to have broken a caller first. */
const RANKS = { redeclared: 0, altered: 1, added: 2, surrounding: 3 };

/**
 * The names that a file's change removes, declares or alters the body of, each with its rank. It goes by keywords and
 * indentation, and so is a guess in any language.
 */
export function changedNames(file: ChangedFile): Map<string, number> {
  const { removed, added } = changedLines(file);
  const isGone = file.from !== file.path || file.after.length === 0;
  const found = [
    ...(isGone ? [[posix.parse(file.from).name, RANKS.redeclared] as const] : []),
    ...namesAround(removed, file.before.toString(), RANKS.redeclared),
    ...namesAround(added, file.after.toString(), RANKS.added),
  ];
  const ranks = new Map<string, number>();
  for (const [name, rank] of found)
    if (!TELLS_NOTHING.test(name)) ranks.set(name, Math.min(rank, ranks.get(name) ?? rank));
  return ranks;
}

/** The declarations that each changed line is in. `declared` is the rank of one whose own line changed. */
function* namesAround(
  changed: ReadonlySet<number>,
  text: string,
  declared: number,
): Generator<[string, number]> {
  let open: { name: string; indent: number; rank: number }[] = [];
  let number = 0;
  for (const line of linesOf(text)) {
    const isChanged = changed.has(++number);
    const [code, indent] = [line.trim(), line.search(/\S/)];
    if (!CONTINUES.test(code)) open = open.filter((block) => block.indent < indent);
    const name = declaredIn(code, indent);
    if (name) open.push({ name, indent, rank: isChanged ? declared : RANKS.altered });
    if (!isChanged || code === "") continue;
    for (const block of open) yield [block.name, block === open.at(-1) ? block.rank : RANKS.surrounding];
  }
}

function declaredIn(code: string, indent: number): string | undefined {
  if (code.length > MAX_LINE_CHARS || (IMPORT.test(code) && !code.includes("exports."))) return undefined;
  const forms = indent === 0 ? [...DECLARATIONS, OUTER_VARIABLE] : DECLARATIONS;
  return forms.map((form) => form.exec(code)?.[1]).find(Boolean);
}
