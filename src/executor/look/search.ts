import { join } from "node:path";
import { withDeadline } from "../../core/abort.ts";
import type { SearchAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { fromByteString, UNDECODABLE_NOTE } from "../../core/text.ts";
import { count, duration, grouped } from "../../core/wording.ts";
import { LineMap } from "../edit/line-map.ts";
import { countLeftOut, entriesUnder, globMatcher, type LeftOut } from "./entries.ts";
import { globsOfType, hitsIn, MAX_LINE_CHARS, type SearchedFile, type SearchHit } from "./ripgrep.ts";
import { type FileView, type LookScope, type LookTarget, viewOf } from "./scope.ts";

const MAX_MATCHES = 1000;
const MAX_RESULT_CHARS = 256 * 1024;
const MAX_CONTEXT_LINES = 100;
const MAX_QUERY_CHARS = 4000;
const MAX_SEARCH_MS = 120_000;

// A batch's paths go on one command line, which Windows limits to 32,767 characters.
const MAX_PATH_CHARS = { win32: 20_000, other: 200_000 };
const MAX_BATCH_CHARS = 16 * MIB;
// A file may be searched in a copy, under the temp folder.
const COPY_PATH_CHARS = 100;

export function search(
  action: SearchAction,
  target: LookTarget,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  requireWithinLimits(action);
  const reason = `The search took over ${duration(MAX_SEARCH_MS)}.`;
  const late = new GravlockError("timeout", reason, "Name a smaller folder.");
  return withDeadline(
    MAX_SEARCH_MS,
    late,
    (signal) => pageOf(action, target, { ...scope, signal }),
    scope.signal,
  );
}

async function pageOf(
  action: SearchAction,
  target: LookTarget,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { skip = 0, maxMatches = MAX_MATCHES, output } = action;
  const key = output === "files" || output === "counts" ? output : "matches";
  const leftOut: LeftOut = {};
  const faults: string[] = [];
  const present = presenter(action);
  const shown: unknown[] = [];
  let [seen, chars] = [0, 0];
  for await (const hit of hitsOf(action, target, scope, leftOut, faults)) {
    if (seen++ < skip) continue;
    if (shown.length >= Math.min(maxMatches, MAX_MATCHES) || chars > MAX_RESULT_CHARS) {
      const next = skip + shown.length;
      const note = `More follow, the next in ${hit.file.path}. Narrow the search, or skip ${count(next, "result")}.`;
      return { [key]: shown, ...leftOut, ...warningOf(faults), truncated: true, next_offset: next, note };
    }
    shown.push(present(hit));
    chars += JSON.stringify(shown.at(-1)).length;
  }
  return { [key]: shown, ...leftOut, ...warningOf(faults) };
}

/** Also of files with no hit, since the text that is sought may be just what did not decode. */
function warningOf([first, ...others]: readonly string[]): { warning?: string } {
  const more = others.length > 0 ? ` The same goes for ${count(others.length, "other file")}.` : "";
  return first ? { warning: `${first}${more} ${UNDECODABLE_NOTE}` } : {};
}

async function* hitsOf(
  action: SearchAction,
  target: LookTarget,
  scope: LookScope,
  leftOut: LeftOut,
  faults: string[],
): AsyncGenerator<SearchHit> {
  let previous: SearchedFile | undefined;
  for await (const files of batchesOf(action, target, scope, leftOut)) {
    for (const { fault } of files) if (fault) faults.push(fault);
    for await (const hit of hitsIn(files, action, scope)) {
      // A match over several lines is a hit on each.
      if (action.output !== "files" || hit.file !== previous) yield hit;
      previous = hit.file;
    }
  }
}

function presenter({ output, before = 0, after = 0 }: SearchAction): (hit: SearchHit) => unknown {
  let split: { file: SearchedFile; map: LineMap } | undefined;
  return ({ file, number, column, text }) => {
    if (output === "files") return file.path;
    if (output === "counts") return { file: file.path, count: number };
    if (split?.file !== file) split = { file, map: new LineMap(file.byteString) };
    const { map } = split;
    const context = (first: number, last: number) => map.lines(first, last).map((line) => clipped(line, 1));
    return {
      file: file.path,
      line_number: number,
      line: output === "matched-text" ? text : clipped(map.lines(number, number)[0] ?? "", column),
      ...(before > 0 && { before: context(number - before, number - 1) }),
      ...(after > 0 && { after: context(number + 1, number + after) }),
    };
  };
}

/** A long line, as in a minified file, is cut around the match. */
function clipped(byteString: string, column: number): string {
  const line = fromByteString(byteString);
  if (line.length <= MAX_LINE_CHARS) return line;
  const match = fromByteString(byteString.slice(0, column - 1)).length;
  const start = Math.max(0, Math.min(match - MAX_LINE_CHARS / 5, line.length - MAX_LINE_CHARS));
  const gap = (length: number) => (length > 0 ? `[${count(length, "character")} left out]` : "");
  const part = line.slice(start, start + MAX_LINE_CHARS).replace(/\p{Surrogate}/gu, "");
  return gap(start) + part + gap(line.length - start - MAX_LINE_CHARS);
}

function requireWithinLimits({ query, before = 0, after = 0 }: SearchAction): void {
  if (query.includes("\0")) {
    throw new GravlockError(
      "invalid_arguments",
      "The query holds a NUL, which no text file does.",
      "Leave it out.",
    );
  }
  if (query.length > MAX_QUERY_CHARS || Math.max(before, after) > MAX_CONTEXT_LINES) {
    const reason = `A search takes a query of up to ${grouped(MAX_QUERY_CHARS)} characters and up to ${MAX_CONTEXT_LINES} lines of context.`;
    throw new GravlockError("too_large", reason, "Ask for less, and read the file for more.");
  }
}

/** The files that a search covers, redacted and in batches. The last batch may be empty. */
async function* batchesOf(
  action: SearchAction,
  target: LookTarget,
  scope: LookScope,
  leftOut: LeftOut,
): AsyncGenerator<SearchedFile[]> {
  if (!target.isFolder) {
    yield [{ path: target.relative, ...(await viewOf(target, scope)) }];
    return;
  }
  const { include = [], exclude = [], fileType, includeIgnored } = action;
  const wanted = include.filter((glob) => !glob.startsWith("!"));
  const unwanted = [
    ...exclude,
    ...include.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)),
  ];
  const filters = [wanted, fileType === undefined ? [] : await globsOfType(fileType, scope)]
    .filter((globs) => globs.length > 0)
    .map((globs) => globMatcher(globs, target));

  const maxPathChars = MAX_PATH_CHARS[scope.system.host.platform === "win32" ? "win32" : "other"];
  let batch: SearchedFile[] = [];
  let [chars, pathChars] = [0, 0];
  const options = { exclude: unwanted, includeIgnored };
  for await (const { path, dirent } of entriesUnder(target, options, scope, leftOut)) {
    if (!dirent.isFile() || !filters.every((matches) => matches(path))) continue;
    const view = await tryView(path, scope, leftOut);
    if (!view) continue;
    batch.push({ path, ...view });
    chars += view.byteString.length;
    pathChars += Math.max(path.length, COPY_PATH_CHARS);
    if (chars < MAX_BATCH_CHARS && pathChars < maxPathChars) continue;
    yield batch;
    [batch, chars, pathChars] = [[], 0, 0];
  }
  yield batch;
}

async function tryView(path: string, scope: LookScope, leftOut: LeftOut): Promise<FileView | undefined> {
  try {
    return await viewOf({ absolute: join(scope.root, path), relative: path }, scope);
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    if (error.code === "too_large") countLeftOut(leftOut, "too_large");
    else countLeftOut(leftOut, error.code === "not_text" ? "binary" : "unreadable");
    return undefined;
  }
}
