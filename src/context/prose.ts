const SIGN = /@|file:/;
const FENCE = /^[ \t>]*(?:(?:[-*+]|\d{1,3}[.)]) +)?(`{3,}|~{3,})/;
const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const LONE_MENTION = /^(?:@|file:)(?:"[^"]+"|(?:\\ |\S)+)$/;
// These are code even where a folder has the same name, as `types/express` and `media` often do.
const IMPORT = /\b(?:from|import|require) ?\(?(["'])@[\w-]*\/[\w/-]+\1/;
const TYPES_PACKAGE = /(?<![@/])@types\/[\w-]+(?![\w/*{[-]|\.\w)/;
const MEDIA_QUERY = /@media (?:\([\w-]+ ?[:<>]|(?:only |not )?(?:screen|print)\b)/;
const LOOSE_CODE = new RegExp(
  [IMPORT, TYPES_PACKAGE, MEDIA_QUERY].map(({ source }) => source).join("|"),
  "g",
);
const MAX_SPAN_CHARS = 1_024;

/** The lines that may hold a mention among the user's own words: not in diff hunks, or code of any kind. */
export function* proseOf(text: string): Generator<string> {
  if (!SIGN.test(text)) return;
  for (const line of outsideFences(outsideHunks(bareLines(text)))) {
    if (SIGN.test(line)) yield withoutInlineCode(line).replace(LOOSE_CODE, "\t");
  }
}

/** Without their endings, of which a lone CR is one: terminals paste line breaks so. */
function* bareLines(text: string): Generator<string> {
  for (const [, line = ""] of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) yield line;
}

function* outsideFences(lines: Iterable<string>): Generator<string> {
  let fence: string | undefined;
  for (const line of lines) {
    const [opening = "", marks] = FENCE.exec(line) ?? [];
    const rest = line.slice(opening.length);
    if (fence) {
      if (marks?.startsWith(fence) && rest.trim() === "") fence = undefined;
    } else if (marks && !rest.includes("`")) fence = marks;
    else yield line;
  }
}

function* outsideHunks(lines: Iterable<string>): Generator<string> {
  let sides = 0;
  for (const line of lines) {
    const header = HUNK.exec(line);
    if (header) sides = Number(header[1] ?? 1) + Number(header[2] ?? 1);
    else if (sides > 0 && /^([ +\\-]|$)/.test(line)) sides -= sidesOf(line);
    else {
      sides = 0;
      yield line;
    }
  }
}

/** A hunk's header counts the lines of the old and the new side, and an unchanged line is on both. */
function sidesOf(line: string): number {
  if (line.startsWith("\\")) return 0;
  return /^[+-]/.test(line) ? 1 : 2;
}

/** A mention that is alone in its backticks stays. A tab stands for the rest, since no name goes on past one. */
function withoutInlineCode(line: string): string {
  const pieces = line.split(/`+/);
  const isCode = (piece: string, at: number) =>
    at % 2 === 1 && at < pieces.length - 1 && (piece.length > MAX_SPAN_CHARS || !LONE_MENTION.test(piece));
  return pieces.filter((piece, at) => !isCode(piece, at)).join("\t");
}
