import { endingOf, linesOf, withoutEnding } from "../lines.ts";

/**
 * `text` with the line endings of the `old` text that it replaces. A line that was there keeps its own, a new
 * one takes that of the line in its place, and the rest take `usual`. With no `usual`, endings stay as given.
 */
export function withEndingsOf(old: string, text: string, usual: string | undefined): string {
  if (usual === undefined || !text.includes("\n")) return text;
  const oldLines = linesOf(old).filter((line) => line.endsWith("\n"));
  if (oldLines.every((line) => endingOf(line) === usual)) return text.replace(/\r?\n/g, usual);
  const byContent = new Map(oldLines.map((line) => [withoutEnding(line), line]));
  const respelled = linesOf(text).map((line, at) => {
    if (!line.endsWith("\n")) return line;
    const [content, inPlace] = [withoutEnding(line), oldLines[at]];
    if (inPlace !== undefined && withoutEnding(inPlace) === content) return inPlace;
    return byContent.get(content) ?? content + endingOf(inPlace ?? usual);
  });
  return respelled.join("");
}
