// A line here has its ending, which the last may lack, and an empty text has no lines. Nothing holds a string for
// every line at once: a file of short lines would then take tens of times its size.

const LINES_PER_BATCH = 4096;

export function* linesOf(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const end = skipLines(text, 1, start);
    yield text.slice(start, end);
    start = end;
  }
}

export function countLines(text: string): number {
  return countBreaks(text) + (text === "" || text.endsWith("\n") ? 0 : 1);
}

export function countBreaks(text: string): number {
  let breaks = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) breaks++;
  return breaks;
}

/** The offset that lies `lines` lines after `from`, or the end of the text. */
export function skipLines(text: string, lines: number, from = 0): number {
  let at = from;
  for (let left = lines; left > 0 && at < text.length; left--) at = text.indexOf("\n", at) + 1 || text.length;
  return at;
}

/** The text with each line rewritten. `at` counts from 0. */
export function mapLines(text: string, rewrite: (line: string, at: number) => string): string {
  let result = "";
  let batch: string[] = [];
  let at = 0;
  for (const line of linesOf(text)) {
    if (batch.push(rewrite(line, at++)) < LINES_PER_BATCH) continue;
    result += batch.join("");
    batch = [];
  }
  return result + batch.join("");
}
