const SKIP_CHARS = 32;

/**
 * Where `needle` starts in `text`, overlapping occurrences included. This is Knuth-Morris-Pratt, because
 * repeating `indexOf` is quadratic in repetitive text; `indexOf` only skips ahead between candidates.
 */
export function* occurrences(text: string, needle: string): Generator<number> {
  const borders = bordersOf(needle);
  const opening = needle.slice(0, SKIP_CHARS);
  for (let at = 0, matched = 0; at < text.length; at++) {
    if (matched === 0) at = text.indexOf(opening, at);
    if (at === -1) return;
    matched = advance(needle, borders, matched, text.charCodeAt(at));
    if (matched === needle.length) yield at + 1 - matched;
  }
}

/** For each prefix, the length of the longest shorter prefix that it ends with. */
function bordersOf(needle: string): Uint32Array {
  const borders = new Uint32Array(needle.length);
  for (let at = 1, matched = 0; at < needle.length; at++) {
    matched = advance(needle, borders, matched, needle.charCodeAt(at));
    borders[at] = matched;
  }
  return borders;
}

function advance(needle: string, borders: Uint32Array, matched: number, next: number): number {
  let length = matched;
  while (length > 0 && needle.charCodeAt(length) !== next) length = borders[length - 1] ?? 0;
  return needle.charCodeAt(length) === next ? length + 1 : 0;
}
