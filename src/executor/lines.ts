import { GravlockError } from "../core/errors.ts";
import { mapLines } from "../core/lines.ts";

export function endingOf(line: string): string {
  if (!line.endsWith("\n")) return "";
  return line.endsWith("\r\n") ? "\r\n" : "\n";
}

export function withoutEnding(line: string): string {
  return line.slice(0, line.length - endingOf(line).length);
}

export function flatten(text: string): string {
  return withEnding(text, "\n");
}

/** The text with every line ending spelled this way. */
export function withEnding(text: string, ending: string): string {
  if (usesOnly(text, ending)) return text;
  return mapLines(text, (line) => (line.endsWith("\n") ? withoutEnding(line) + ending : line));
}

export function usesOnly(text: string, ending: string): boolean {
  return ending === "\n" ? !text.includes("\r\n") : !/(?<!\r)\n/.test(text);
}

export function requireRange(path: string, startLine = 1, endLine = startLine): void {
  if (Number.isInteger(startLine) && Number.isInteger(endLine) && startLine >= 1 && endLine >= startLine)
    return;
  const reason = `Lines ${startLine} to ${endLine} of ${path} are not a range.`;
  throw new GravlockError("invalid_arguments", reason, "Count from 1, and put the lower line first.");
}
