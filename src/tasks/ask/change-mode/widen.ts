import type { Span } from "../../../executor/edit/line-map.ts";
import { occurrences } from "../../../executor/edit/occurrences.ts";

/**
 * `span` with enough of the lines around it to occur only once in `text`, or `undefined` if that would take
 * a line which may not be shown. It grows by twice as much each round, so repetitive text takes few.
 */
export function widen(text: string, span: Span, mayShow: (line: string) => boolean): Span | undefined {
  let { start, end } = span;
  for (let lines = 1; !occursOnce(text, { start, end }); lines *= 2) {
    const length = end - start;
    for (let taken = 0; taken < lines && start > 0; taken++) {
      const above = start === 1 ? 0 : text.lastIndexOf("\n", start - 2) + 1;
      if (!mayShow(text.slice(above, lineEnd(text, above)))) break;
      start = above;
    }
    for (let taken = 0; taken < lines && end < text.length; taken++) {
      const from = end + (/^\r?\n/.exec(text.slice(end, end + 2))?.[0].length ?? 0);
      const below = lineEnd(text, from);
      if (!mayShow(text.slice(text.lastIndexOf("\n", from - 1) + 1, below))) break;
      end = below;
    }
    if (end - start === length) return undefined;
  }
  return { start, end };
}

export function occursOnce(text: string, { start, end }: Span): boolean {
  const [, second] = occurrences(text, text.slice(start, end));
  return second === undefined;
}

/** Just before the line's ending, of either kind. */
function lineEnd(text: string, from: number): number {
  const at = text.indexOf("\n", from);
  if (at === -1) return text.length;
  return at > from && text[at - 1] === "\r" ? at - 1 : at;
}
