import { UNCLEAR_END } from "./body.ts";
import type { EditBlock } from "./index.ts";

const FENCE = /^[ \t]*(`{3,}|~{3,})([^`]*)$/;

/**
 * Under a fence of three, code that holds a bare fence and then an example of a block reads as two edits, the
 * first cut short. The signs are a block that no file bears out, and a closing fence to spare after it.
 * Such blocks become one with the edit before them, which then has no reading.
 */
export function joinExamples(
  blocks: readonly EditBlock[],
  isInFile: (path: string, old: string) => boolean,
): EditBlock[] {
  const joined: EditBlock[] = [];
  // Where the edit is that all the blocks since could be a part of.
  let outerAt: number | undefined;
  for (const block of blocks) {
    const { isShortFenced, old, hasSpareFence } = outlineOf(block.raw.split("\n"));
    const isReal = old !== "" && isInFile(block.path, old);
    const outer = outerAt === undefined || isReal ? undefined : joined[outerAt];
    if (!outer) outerAt = isShortFenced ? joined.length : undefined;
    joined.push(block);
    if (!outer || !hasSpareFence) continue;
    const parts = joined.splice(joined.lastIndexOf(outer)).map(({ raw }) => raw);
    joined.push({ ...outer, readings: [], fault: UNCLEAR_END, raw: parts.join("\n") });
  }
  return joined;
}

function outlineOf(lines: string[]): { isShortFenced: boolean; old: string; hasSpareFence: boolean } {
  const labelAt = (label: string) => lines.findIndex((line) => line.trim() === label);
  const [oldAt, newAt] = [labelAt("OLD:"), labelAt("NEW:")];
  const fences = lines.map((line) => FENCE.exec(line));
  const indent = lines[oldAt]?.indexOf("OLD:");
  const [end, ...later] = fences
    .slice(newAt + 1)
    .flatMap((fence) => (fence ? [fence[2]?.trim() ? "tagged" : "bare"] : []));
  return {
    isShortFenced: fences.find(Boolean)?.[1]?.length === 3,
    old: lines
      .slice(oldAt + 1, Math.max(newAt, 0))
      .map((line) => line.slice(indent))
      .join("\n"),
    // A bare fence after a tagged one closes that.
    hasSpareFence: end === "bare" && later.some((kind, at) => kind === "bare" && later[at - 1] !== "tagged"),
  };
}
