import { countBreaks, linesOf } from "../../core/lines.ts";
import { flatten } from "../lines.ts";

/** Offsets in the flat text. */
export interface Span {
  start: number;
  end: number;
}

/** A text with every CRLF read as LF, and the way back from there to line numbers and the real text. */
export class LineMap {
  readonly flat: string;
  readonly #real: string;
  readonly #flatStarts: Uint32Array;
  readonly #realStarts: Uint32Array;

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

  /** Those of these lines that exist, without their endings. */
  lines(first: number, last: number): string[] {
    const text = this.flat.slice(this.startOf(Math.max(first, 1)), this.startOf(last + 1));
    return Array.from(linesOf(text), (line) => (line.endsWith("\n") ? line.slice(0, -1) : line));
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

function lineStarts(text: string): Uint32Array {
  const starts = new Uint32Array(countBreaks(text) + 1);
  for (let line = 1, at = 0; line < starts.length; line++) {
    at = text.indexOf("\n", at) + 1;
    starts[line] = at;
  }
  return starts;
}
