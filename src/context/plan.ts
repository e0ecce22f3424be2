import type { MessageLimits } from "../core/message.ts";
import { count, printable, size } from "../core/wording.ts";
import { totalOf } from "./manifest.ts";
import { hasMediaName } from "./media.ts";
import { TAG_BYTES } from "./split.ts";
import type { WeighedFile } from "./weigh.ts";

// Both are on the high side for source code, so that a part seldom has to be cut again once it is read.
const NUMBERING = 1.25;
const LINE_BYTES = 80;

const MAX_MAP_ROWS = 200;
const MAX_MAP_BYTES = 8192;

/**
 * Shares sorted files out among messages, from their names and sizes alone. A folder that fits in one stays
 * together. A file that fits in none comes alone, for `splitContext` to cut once it is read.
 */
export function planParts(files: readonly WeighedFile[], limits: MessageLimits): WeighedFile[][] {
  const weigh = (group: readonly WeighedFile[]) =>
    group.reduce((total, file) => total + weightOf(file, limits), 0);
  const groupsUnder = (folder: WeighedFile[], depth: number): WeighedFile[][] =>
    folder.length === 1 || weigh(folder) <= limits.maxTextBytes
      ? [folder]
      : [...grouped(folder, ({ relative }) => relative.split("/")[depth] ?? "").values()].flatMap((inner) =>
          groupsUnder(inner, depth + 1),
        );

  const parts: WeighedFile[][][] = [];
  let used = 0;
  for (const group of files.length > 0 ? groupsUnder([...files], 0) : []) {
    const [open, weight] = [parts.at(-1), weigh(group)];
    const fits = open !== undefined && used + weight <= limits.maxTextBytes;
    if (fits) open.push(group);
    else parts.push([group]);
    used = fits ? used + weight : weight;
  }
  return parts.map((groups) => groups.flat());
}

/** About how much text some files will be in a message. */
export function expectedBytes(files: readonly WeighedFile[]): number {
  const texts = files.filter(({ relative }) => !hasMediaName(relative));
  const wanted = ({ bytes, ranges }: WeighedFile) =>
    Math.min(
      bytes,
      ranges?.reduce((sum, { start, end }) => sum + (end - start + 1) * LINE_BYTES, 0) ?? bytes,
    );
  return texts.reduce((sum, file) => sum + wanted(file) * NUMBERING + TAG_BYTES + file.relative.length, 0);
}

/** What a part is told of the whole: its files, or its folders where those are many. */
export function mapOf(files: readonly WeighedFile[]): string {
  const named = files.map(({ relative, bytes }) => ({ path: relative, bytes }));
  const rows =
    named.length <= MAX_MAP_ROWS
      ? named.map(({ path, bytes }) => `${printable(path)} (${size(bytes)})\n`)
      : [...byFolder(named, MAX_MAP_ROWS)].map(
          ([folder, inner]) =>
            `${printable(folder)} (${count(inner.length, "file")}, ${size(totalOf(inner))})\n`,
        );
  let bytes = 0;
  const shown = rows.filter((row) => {
    bytes += Buffer.byteLength(row);
    return bytes <= MAX_MAP_BYTES;
  });
  return shown.join("") + (shown.length < rows.length ? `and ${rows.length - shown.length} more\n` : "");
}

/** Files under their folders, as deep as gives at most `most` of those, and at least one level deep. */
export function byFolder<File extends { path: string }>(
  files: readonly File[],
  most: number,
): Map<string, File[]> {
  const at = (depth: number) =>
    grouped(files, ({ path }) => `${path.split("/").slice(0, -1).slice(0, depth).join("/") || "."}/`);
  const deepest = files.reduce((depth, { path }) => Math.max(depth, path.split("/").length - 1), 1);
  let folders = at(1);
  for (let depth = 2; depth <= deepest; depth++) {
    const finer = at(depth);
    if (finer.size > most) break;
    folders = finer;
  }
  return folders;
}

/** Media has a limit of its own, so it weighs the share that it takes of that. */
function weightOf(file: WeighedFile, { maxTextBytes, maxMediaBytes }: MessageLimits): number {
  if (!hasMediaName(file.relative)) return expectedBytes([file]);
  return maxMediaBytes > 0 ? (file.bytes / maxMediaBytes) * maxTextBytes : 0;
}

// Map.groupBy needs Node 21.
function grouped<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
