import { GravlockError } from "../core/errors.ts";

/** The lines of a text, each with its ending. The last may have none, and an empty text has no lines. */
export function linesOf(text: string): string[] {
  const lines: string[] = [];
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    lines.push(text.slice(start, end));
    start = end;
  }
  return lines;
}

export function endingOf(line: string): string {
  if (!line.endsWith("\n")) return "";
  return line.endsWith("\r\n") ? "\r\n" : "\n";
}

export function withoutEnding(line: string): string {
  return line.slice(0, line.length - endingOf(line).length);
}

export function flatten(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

export function requireRange(path: string, startLine = 1, endLine = startLine): void {
  if (Number.isInteger(startLine) && Number.isInteger(endLine) && startLine >= 1 && endLine >= startLine)
    return;
  const reason = `Lines ${startLine} to ${endLine} of ${path} are not a range.`;
  throw new GravlockError("invalid_arguments", reason, "Count from 1, and put the lower line first.");
}
