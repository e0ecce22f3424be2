import type { LineRange } from "../../../context/lines.ts";
import { isSubsequence } from "./paths.ts";

// Code beside a citation is as often a suggestion, a name or an example as a quotation. To call a true citation
// false is the worse fault, so whatever is in doubt here is no quotation.

/** Code that an answer says is at the lines that it cites. */
export interface Quotation {
  /** The tokens of each stretch between line breaks and elisions. */
  pieces: string[][];
  /** How many lines from those cited it may lie, since a model cites a function and quotes from its body. */
  slack: number;
}

/** What was written before a citation: the question, and the answer's last heading and lines. */
interface QuotationSetting {
  prompt: string;
  above: string;
}

const MAX_PIECES = 20;
const MAX_LINE_CHARS = 500;
const SLACK = { inline: 5, block: 20, elided: 300 };

const anyOf = (words: string) => new RegExp(String.raw`\b(?:${words.trim().split(/\s+/).join("|")})\b`, "i");
const NEW_CODE = String.raw`add(?:ing|ed)? better chang\w+ convert correct\w* fix\w* ideas? implement improve\w* insert\w*
  patch\w* propos\w+ recommend\w* refactor\w* renam\w+ replac\w+ rewrit\w+ simplif\w+ solution suggest\w* update[d]? write`;
const ASKS_FOR_CODE = anyOf(String.raw`${NEW_CODE} make how\s(?:do|can|should|would|to)`);
const NOT_VERBATIM =
  anyOf(String.raw`${NEW_CODE} after becomes? before can consider could e\.g effectively equivalent
  essentially example instead lacks? like make means missing must needs? never new no not \w+n't output prefer prints
  pseudo\w* put roughly should try usage use want without would wrap`);
const SAYS = "(?:(?:currently|which|it) )?(?:reads|says|has|contains|shows|is)(?: this| as follows)?";
const IS_EXPLICIT = /\b(?:reads|says|currently)\b/;

const CODE_AFTER = new RegExp(
  String.raw`^[*)\]]{0,4}(?::[*]{0,2} | [-–—] | \(|,? ${SAYS}:? )\x60([^\x60]+)\x60(.?)`,
);
const CODE_BEFORE =
  /(\b(?:has|contains|reads|code|line|statement) )?`([^`]+)`(?: \(| \[| (?:at|in|on) )[[*]{0,3}$/;
/** In another sentence, such as "A caller does this (a.ts:3):", the block is the sentence's and not the citation's. */
const BLOCK_LEAD = /(?:^[^\p{L}]*(?:(?:file|source|location)\W+)?|\b(?:in|at|from|see) [[*]{0,3})$/iu;
const BLOCK_FOLLOWS = new RegExp(String.raw`^[*)\]]{0,4}(?:,? ${SAYS})?:?[*]{0,2}$`);
const NOT_SOURCE = /^\s*(?:diff|patch|sh|bash|shell|console|text|txt|plaintext|log|output|mermaid)\b/i;

const STATEMENT =
  /^(?:return|throw|raise|import|await|if|def|class) \S| (?:[-+*/|&?<>!=:]{0,2}=|&&|\|\|) |;$/;
const WHOLE_STATEMENT = /^(?:return|throw|raise|import|const|let|var|if) \S|;$/;
const CALL = /^([\w.$]+\().+\)$/;
const LINE_PREFIX = /^[\s>]*(?:L?\d+(?:\s*[|:→]|\s|$))?/;
const COMMENT = /^\s*(?:\*|--|#)(?:\s.*)?$|(?:^|\s)(?:\/\/|\/\*|<!--|# |<-|←).*/;
const ELISION =
  /\{\s*(?:\.{3}|…)\s*\}|\(\s*(?:\.{3}|…)\s*\)|\[(?:\.{3}|…)\]|\/\*.*?\*\/|\b\w*(?:\.{3}|…)|\.{3}|…/;

/** The code span right before or after a citation, given the text on its two sides. */
export function inlineQuotation(
  lead: string,
  rest: string,
  setting: QuotationSetting,
): Quotation | undefined {
  const [, after = "", next = ""] = CODE_AFTER.exec(rest) ?? [];
  const [, verb, before = ""] = CODE_BEFORE.exec(lead) ?? [];
  const code = [
    // Code that goes on into a sentence is its subject, and often paraphrased. So are a call's arguments.
    (next === " " ? WHOLE_STATEMENT : STATEMENT).test(after) && after,
    next !== " " && CALL.exec(after)?.[1],
    // "Setting `x = 1` (a.ts:3)" tells what those lines handle, and not what they say.
    (verb ? STATEMENT : WHOLE_STATEMENT).test(before) && before,
  ].find(Boolean);
  if (!code) return undefined;
  const above = setting.above.split("\n").filter((line) => /^#|[:*]$/.test(line));
  return isVerbatim(rest, [...above, lead + rest], setting) ? quotationOf([code], SLACK.inline) : undefined;
}

/** A fenced block that a citation leads into, given the text on its two sides, or that it heads. */
export function blockQuotation(
  lines: readonly string[],
  info: string,
  setting: QuotationSetting,
  { lead, rest } = { lead: "", rest: "" },
): Quotation | undefined {
  const isTied = BLOCK_FOLLOWS.test(rest) && (BLOCK_LEAD.test(lead) || /[a-z]/.test(rest));
  const isSource = !NOT_SOURCE.test(info) && !lines.some((line) => /^[-+$] /.test(line));
  if (!isTied || !isSource || !isVerbatim(rest, setting.above.split("\n"), setting)) return undefined;
  const isElided = lines.some((line) => /\.{3}|…/.test(line));
  return quotationOf(lines, lines.length + (isElided ? SLACK.elided : SLACK.block));
}

export function linesAround({ start, end }: LineRange, { slack }: Quotation): LineRange {
  return { start: Math.max(1, start - slack), end: end + slack };
}

/** A piece may be wrapped otherwise, and may leave out comments, types or the lesser part of a statement. */
export function isQuotedFrom(text: string, { pieces }: Quotation): boolean {
  const code = text.replace(/(?:\r?\n[ \t]{0,80}| )(?:\/\/|# ).*/g, "");
  const statements = code.split(/(?<![(,=&|<[]\r?)\n(?![ \t]*[).?:>\]])/).map(tokensOf);
  const prose = text.replace(/^[ \t]*(?:\/\/|#|\*)/gm, "");
  const wholes = [tokensOf(text), statements.flat(), tokensOf(prose)].map(
    (tokens) => ` ${tokens.join(" ")} `,
  );
  const isShortFor = (piece: string[], tokens: string[]) =>
    (piece.length * 2 >= tokens.length || tokens.includes(":")) && isSubsequence(piece, tokens);
  return pieces.every(
    (piece) =>
      wholes.some((whole) => whole.includes(` ${piece.join(" ")} `)) ||
      statements.some((tokens) => isShortFor(piece, tokens)),
  );
}

function isVerbatim(rest: string, lines: readonly string[], { prompt }: QuotationSetting): boolean {
  if (IS_EXPLICIT.test(rest.split("`", 1).join(""))) return !/\b(?:should|would|now)\b/.test(rest);
  const words = lines.map((line) => line.replace(/`[^`]*`|\S*[:#]L?\d+/g, " ")).join(" ");
  return !NOT_VERBATIM.test(words) && !ASKS_FOR_CODE.test(prompt.slice(0, 2000));
}

/** Comments are left out, since models add their own. */
function quotationOf(lines: readonly string[], slack: number): Quotation | undefined {
  const pieces = lines
    .filter((line) => line.length <= MAX_LINE_CHARS)
    .flatMap((line) => line.replace(LINE_PREFIX, "").split(/\/\*.*?\*\//))
    .flatMap((part) => part.replace(COMMENT, "").split(ELISION))
    .map(tokensOf)
    .filter((tokens) => tokens.some((token) => /[\p{L}\p{N}]/u.test(token)));
  return pieces.length > 0 ? { pieces: pieces.slice(0, MAX_PIECES), slack } : undefined;
}

/** Without what a formatter would change: spacing, quotes, commas, semicolons and braces. */
function tokensOf(code: string): string[] {
  return code.match(/[\p{L}\p{N}_$]+|[^\s'"`‘’“”,;{}]/gu) ?? [];
}
