import type { OutputLine } from "../system/output.ts";
import { MAX_DEPTH, parseJson } from "./json.ts";

export interface JsonRecord {
  /** Unset for anything but a JSON object. */
  value: unknown;
  raw: string;
  cut: boolean;
}

/**
 * Groups lines into JSON objects, and passes other lines on as they are. An object may span lines, since
 * agy has been seen to leave a newline unescaped inside a string. One over `maxChars` keeps its start.
 */
export async function* jsonRecords(
  lines: AsyncIterable<OutputLine>,
  maxChars: number,
): AsyncGenerator<JsonRecord> {
  let open: OpenObject | undefined;
  for await (const { text, cut } of lines) {
    // Inside a string those quotes would be escaped, so the object before this one was left unfinished.
    if (open && /^\{ ?"(event|conversation_id)"/.test(text)) {
      yield open.abandon();
      open = undefined;
    }
    const value = open || cut || !text.startsWith("{") ? undefined : parseJson(text);
    if (value !== undefined || !(open || /^\{\s*("|$)/.test(text))) {
      yield { value, raw: text, cut };
      continue;
    }
    open ??= new OpenObject();
    open.add(text);
    const isOver = cut || open.length > maxChars;
    if (!isOver && open.isOpen) continue;
    yield open.close(isOver);
    open = undefined;
  }
  if (open) yield open.abandon();
}

class OpenObject {
  length = 0;
  readonly #lines: string[] = [];
  readonly #closers: string[] = [];
  #json = "";
  #inString = false;
  /** Where the last escape begins, counted from the end. */
  #escapeAt = Number.POSITIVE_INFINITY;

  get isOpen(): boolean {
    return this.#closers.length > 0 && this.#closers.length < MAX_DEPTH;
  }

  add(line: string): void {
    this.#json += this.#inString ? `\\n${line}` : line;
    this.#lines.push(line);
    this.length += line.length + 1;
    this.#escapeAt = Number.POSITIVE_INFINITY;
    for (let at = 0; at < line.length && this.#closers.length < MAX_DEPTH; at++) {
      const char = line[at];
      if (char === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escapeAt = char === "\\" ? line.length - at++ : this.#escapeAt;
      else if (char === "{" || char === "[") this.#closers.push(char === "{" ? "}" : "]");
      else if (char === "}" || char === "]") this.#closers.pop();
    }
  }

  close(cut: boolean): JsonRecord {
    const mayEndMidEscape = cut && this.#inString && this.#escapeAt < "\\u0000".length;
    const whole = mayEndMidEscape ? this.#json.slice(0, -this.#escapeAt) : this.#json;
    const ending = (this.#inString ? '"' : "") + this.#closers.toReversed().join("");
    return { value: parseJson(whole + ending), raw: this.#lines.join("\n"), cut };
  }

  abandon(): JsonRecord {
    return { value: undefined, raw: this.#lines.join("\n"), cut: false };
  }
}
