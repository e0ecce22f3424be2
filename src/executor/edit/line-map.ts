import { flatten } from "../lines.ts";

/** A text with every CRLF read as LF, and the way back from there to line numbers and the real text. */
export class LineMap {
  readonly flat: string;
  readonly #real: string;
  readonly #flatStarts: number[];
  readonly #realStarts: number[];

  constructor(real: string) {
    this.flat = flatten(real);
    this.#real = real;
    this.#flatStarts = lineStarts(this.flat);
    this.#realStarts = this.flat.length === real.length ? this.#flatStarts : lineStarts(real);
  }

  /** Where a line starts in the flat text. Past the last line, that is the end of the text. */
  startOf(line: number): number {
    return this.#flatStarts[line - 1] ?? this.flat.length;
  }

  lineAt(flatOffset: number): number {
    let [low, high] = [1, this.#flatStarts.length];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.startOf(middle) <= flatOffset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  realOffset(flatOffset: number): number {
    const line = this.lineAt(flatOffset);
    return (this.#realStarts[line - 1] ?? 0) + flatOffset - this.startOf(line);
  }

  /** How the line at an offset ends, or the line before it if it is the last and has no ending. */
  endingAt(flatOffset: number): string | undefined {
    const line = this.lineAt(flatOffset);
    const end = this.#realStarts[line] ?? this.#realStarts[line - 1];
    if (!end) return undefined;
    return this.#real[end - 2] === "\r" ? "\r\n" : "\n";
  }
}

function lineStarts(text: string): number[] {
  const starts = [0];
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) starts.push(at + 1);
  return starts;
}
