import { withDeadline } from "../../core/abort.ts";
import type { SearchAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { fromByteString, UNDECODABLE_NOTE } from "../../core/text.ts";
import { count, duration, grouped } from "../../core/wording.ts";
import { LineMap } from "../edit/line-map.ts";
import type { LeftOut } from "./entries.ts";
import type { LookScope, Target } from "./scope.ts";
import { type Hit, hitsIn, MAX_LINE_CHARS } from "./search-batch.ts";
import { batchesOf, type SearchedFile } from "./search-files.ts";

const MAX_MATCHES = 1000;
const MAX_RESULT_CHARS = 256 * 1024;
const MAX_CONTEXT_LINES = 100;
const MAX_QUERY_CHARS = 4000;
const MAX_SEARCH_MS = 120_000;

export function search(
  action: SearchAction,
  target: Target,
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
  target: Target,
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
  target: Target,
  scope: LookScope,
  leftOut: LeftOut,
  faults: string[],
): AsyncGenerator<Hit> {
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

function presenter({ output, before = 0, after = 0 }: SearchAction): (hit: Hit) => unknown {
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
