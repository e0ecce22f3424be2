import { posix } from "node:path";
import { isTestFile } from "../../checks/test-files.ts";
import type { Attachment } from "../../context/gather.ts";
import { cutLines, type LineRange, numberLines } from "../../context/lines.ts";
import { MIB } from "../../core/limits.ts";
import { countLines } from "../../core/lines.ts";
import { count, size } from "../../core/wording.ts";
import type { Run } from "../../runs/run.ts";
import { isCode, syntaxOf } from "../../workspace/find-passwords.ts";
import type { ChangedFile } from "./changed-file.ts";
import { changedNames } from "./changed-names.ts";
import type { Piece } from "./parts.ts";
import type { ReviewedTree } from "./tree.ts";

/** A place that uses a changed name, with the lines around it. */
interface NameUse {
  path: string;
  lines: LineRange;
  /** As an attachment of its own. */
  bytes: number;
}

export interface ChangedName {
  rank: number;
  /** The changed files that declare it. */
  files: string[];
  /** The likeliest callers first. */
  uses: NameUse[];
}

const MAX_NAMES = 500;
const MAX_USES_IN_FILE = 3;
const MAX_USES_OF_NAME = 1000;
const MAX_SEARCHED_BYTES = 64 * MIB;
const LINES_AROUND = 4;
/** More is minified code. */
const MAX_USE_BYTES = 4000;
/** For an attachment's tags and line numbers. */
const FRAME_BYTES = 200;
const COMMENT = /^\s*(?:\/\/|\/?\*\s|#\s)/;

/** Searches the project's code, once, for the names that the change removes, declares or alters. */
export async function findUses(
  files: readonly ChangedFile[],
  tree: ReviewedTree,
  run: Run,
): Promise<ChangedName[]> {
  const all = namesIn(files.filter(({ from }) => isSource(from) && !isTestFile(from)));
  const names = new Map(all.slice(0, MAX_NAMES));
  if (all.length > MAX_NAMES)
    run.notify(`Callers were sought for ${MAX_NAMES} of ${count(all.length, "name")}.`);
  if (names.size === 0) return [];
  run.status("Looking for callers");
  await tree.ready();
  let searched = 0;
  for await (const { path, dirent, barrier } of tree.visibility.list("", { root: tree.folder })) {
    const file = !barrier && dirent?.isFile() && isSource(path) ? await tree.read(path) : undefined;
    if (file) noteUses(file, names);
    searched += file?.text.length ?? 0;
    if (searched <= MAX_SEARCHED_BYTES) continue;
    run.notify(`The search for callers stopped after ${size(MAX_SEARCHED_BYTES)} of code.`);
    break;
  }
  for (const { uses, files } of names.values()) {
    const kind = posix.extname(files[0] ?? "");
    const distance = ({ path }: NameUse) => (isTestFile(path) ? 1 : 0) + (path.endsWith(kind) ? 0 : 2);
    uses.sort((a, b) => distance(a) - distance(b));
  }
  return [...names.values()];
}

/** The likely callers of one part, within `room` bytes. Names take turns, so a common one cannot crowd out the rest. */
export async function callersOf(
  pieces: readonly Piece[],
  names: readonly ChangedName[],
  tree: ReviewedTree,
  room: number,
): Promise<{ blocks: Attachment[]; notice: string | undefined }> {
  const paths = new Set(pieces.map(({ path }) => path));
  const sentWhole = new Set(pieces.flatMap(({ path, whole }) => (whole.length > 0 ? path : [])));
  const uses = names
    .filter(({ files }) => files.some((path) => paths.has(path)))
    .flatMap(({ uses, rank }) =>
      uses
        .filter(({ path }) => !sentWhole.has(path))
        .map((use, at) => ({ ...use, turn: (at + 1) * (rank + 1) })),
    )
    .sort((a, b) => a.turn - b.turn);
  const ranges = new Map<string, LineRange[]>();
  let [left, leftOut] = [room, 0];
  for (const { path, lines, bytes } of uses) {
    if (bytes > left) leftOut++;
    else {
      left -= bytes;
      ranges.set(path, [...(ranges.get(path) ?? []), lines]);
    }
  }
  const blocks: Attachment[] = [];
  for (const [name, wanted] of ranges) {
    const text = (await tree.read(name))?.text ?? "";
    // The user may have shortened the file since.
    const within = wanted.filter(({ start }) => start <= countLines(text));
    for (const { lines, text: part } of cutLines(name, text, within))
      blocks.push({ kind: "file", name, lines, text: numberLines(part, lines.start) });
  }
  const notice = `This backend cannot read the project, so it got likely callers, up to ${size(room)}. That left out ${count(leftOut, "place")} where a changed name is used.`;
  return { blocks, notice: leftOut > 0 ? notice : undefined };
}

function namesIn(files: readonly ChangedFile[]): [string, ChangedName][] {
  const names = new Map<string, ChangedName>();
  for (const file of files) {
    for (const [name, rank] of changedNames(file)) {
      const known = names.get(name) ?? { rank, files: [], uses: [] };
      known.files.push(file.path);
      names.set(name, { ...known, rank: Math.min(rank, known.rank) });
    }
  }
  return [...names].sort(([, a], [, b]) => a.rank - b.rank);
}

function noteUses({ path, text }: { path: string; text: string }, names: Map<string, ChangedName>): void {
  const lines = text.split("\n");
  const counts = new Map<string, number>();
  for (const [at, line] of lines.entries()) {
    if (line.length > MAX_USE_BYTES || COMMENT.test(line)) continue;
    // A file's name may have a hyphen in it.
    for (const word of new Set([
      ...(line.match(/[\w$]+/g) ?? []),
      ...(line.match(/\b\w+(?:-\w+)+/g) ?? []),
    ])) {
      const [uses, seen = 0] = [names.get(word)?.uses, counts.get(word)];
      if (!uses || seen >= MAX_USES_IN_FILE || uses.length >= MAX_USES_OF_NAME) continue;
      const [start, end] = [Math.max(1, at + 1 - LINES_AROUND), at + 1 + LINES_AROUND];
      const bytes =
        Buffer.byteLength(JSON.stringify(path) + lines.slice(start - 1, end).join("\n")) + FRAME_BYTES;
      if (bytes <= MAX_USE_BYTES) uses.push({ path, lines: { start, end }, bytes });
      counts.set(word, seen + 1);
    }
  }
}

function isSource(path: string): boolean {
  return isCode(syntaxOf(path));
}
