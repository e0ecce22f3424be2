import { linesOf, mapLines } from "../../core/lines.ts";
import { endingOf, usesOnly, withEnding, withoutEnding } from "../lines.ts";

/**
 * `text` with the line endings of the `old` text that it replaces. A line that was there keeps its own, a new
 * one takes that of the line in its place, and the rest take `usual`. With no `usual`, endings stay as given.
 */
export function withEndingsOf(old: string, text: string, usual: string | undefined): string {
  if (usual === undefined || !text.includes("\n")) return text;
  if (usesOnly(old, usual)) return withEnding(text, usual);
  const ended = old.slice(0, old.lastIndexOf("\n") + 1);
  const byContent = new Map<string, string>();
  for (const line of linesOf(ended)) byContent.set(withoutEnding(line), line);
  const oldLines = linesOf(ended);
  return mapLines(text, (line) => {
    if (!line.endsWith("\n")) return line;
    const [content, inPlace] = [withoutEnding(line), oldLines.next().value];
    if (inPlace !== undefined && withoutEnding(inPlace) === content) return inPlace;
    return byContent.get(content) ?? content + endingOf(inPlace ?? usual);
  });
}

/** The last line ending in a text, if it has any. */
export function lastEnding(text: string): string | undefined {
  return endingOf(text.slice(0, text.lastIndexOf("\n") + 1)) || undefined;
}
