/** All that follows a block's `OLD:` line, up to the next block. */
export interface BlockBody {
  lines: string[];
  fence: string;
  /** A block inside a list item is indented as a whole. */
  indent: string;
}

export interface EditParts {
  old: string;
  new: string;
  /** The model's remarks after the block. */
  after: string;
  /** The fences in NEW pair up only if the edit starts inside a code block of the file. */
  startsInCode: boolean;
}

interface Fence {
  at: number;
  /** A fence with a language tag can only open. */
  canClose: boolean;
}

const LEAD_IN = /(?:[:：。]|\p{L}[.!?]|\bor)$/iu;
const MAX_NEW_LABELS = 50;
export const UNCLEAR_END =
  "The block is not closed, or its end cannot be told from the fences in its code. It needs a longer fence than any inside it.";

/** Every way to divide a body into OLD, NEW and remarks, shortest OLD first and then shortest NEW. */
export function readingsOf(body: BlockBody): { readings: EditParts[]; fault?: string } {
  const { indent, fence } = body;
  const lines = body.lines.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
  const labels = lines.flatMap((line, at) => (line.trimEnd() === "NEW:" ? [at] : []));
  if (labels.length === 0) return { readings: [], fault: "The block ends before its line NEW:." };
  if (labels.length > MAX_NEW_LABELS)
    return { readings: [], fault: `The block has more than ${MAX_NEW_LABELS} lines that read NEW:.` };

  const fences = lines.flatMap((line, at): Fence[] => {
    const kind = isFence(line, { fence, indent: "" });
    return kind ? [{ at, canClose: kind === "bare" && lines[at + 1] !== "OLD:" }] : [];
  });
  const readings = labels.flatMap((label) => {
    const later = fences.filter(({ at }) => at > label);
    const inOld = fences.length - later.length;
    const ends = endsAmong(later, inOld, lines);
    const last = ends.at(-1);
    // A NEW with as many fences as OLD, and the same last line, is no accident of the remarks.
    const mirrorsOld =
      last && inOld > 0 && later.length === inOld + 1 && lines[last.at - 1] === lines[label - 1];
    // Otherwise two ends are enough to show that it is in doubt.
    return (mirrorsOld ? [last] : ends.slice(0, 2)).map(({ at, startsInCode }) => ({
      old: lines.slice(0, label).join("\n"),
      new: lines.slice(label + 1, at).join("\n"),
      after: body.lines.slice(at + 1).join("\n"),
      startsInCode,
    }));
  });
  return readings.length > 0 ? { readings } : { readings, fault: UNCLEAR_END };
}

/** Whether a line is a fence of the block's own kind, and long enough to be taken for its end. */
export function isFence(
  line: string,
  { fence, indent }: Omit<BlockBody, "lines">,
): "bare" | "tagged" | undefined {
  if (!line.startsWith(indent + fence)) return undefined;
  const rest = line.slice(indent.length).replace(fence.startsWith("`") ? /^`+/ : /^~+/, "");
  if (rest.includes("`")) return undefined;
  return rest.trim() === "" ? "bare" : "tagged";
}

/**
 * The fences that could end the block. An edit leaves a file's fences paired, so NEW has an odd number just
 * if OLD has, and those in the remarks pair up too.
 */
function endsAmong(fences: Fence[], inOld: number, lines: string[]): { at: number; startsInCode: boolean }[] {
  const [only] = fences;
  if (fences.length === 1 && only?.canClose) return [{ at: only.at, startsInCode: false }];
  if (fences.length % 2 === inOld % 2) return [];
  // Going back from the end, as far as the remarks could reach. Nobody writes an empty code block in them.
  let earliest = fences.length - 1;
  const isCodeBlock = (open?: Fence, close?: Fence) => open && close?.canClose && close.at > open.at + 1;
  while (earliest >= 2 && isCodeBlock(fences[earliest - 1], fences[earliest])) earliest -= 2;
  const unpaired = (parity: number) => {
    const index = fences.findIndex(({ canClose }, place) => place % 2 === parity && !canClose);
    return index === -1 ? fences.length : index;
  };
  const [fromProse, fromCode] = [unpaired(1), unpaired(0)];
  return fences.flatMap(({ at, canClose }, index) => {
    const next = fences[index + 1];
    const opensCode = next?.canClose && index + 2 <= fromProse && !mayBeRemarks(lines.slice(at + 1, next.at));
    const fits = index >= earliest && index % 2 === inOld % 2 && index <= Math.max(fromProse, fromCode);
    return canClose && fits && !opensCode ? [{ at, startsInCode: index > fromProse }] : [];
  });
}

/** Words between two code blocks are set off by a blank line, or lead up to the second. Code is neither. */
function mayBeRemarks(between: string[]): boolean {
  const [first = "", last = ""] = [between[0]?.trim(), between.at(-1)?.trim()];
  return first === "" || last === "" || LEAD_IN.test(last);
}
