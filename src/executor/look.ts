import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { FindAction, ListAction, LookAction, ReadAction } from "../core/actions.ts";
import { GravlockError, toGravlockError } from "../core/errors.ts";
import { countLines, skipLines } from "../core/lines.ts";
import { UNDECODABLE_NOTE } from "../core/text.ts";
import { count, grouped, size } from "../core/wording.ts";
import { requireRange } from "./lines.ts";
import {
  type EntryOptions,
  entriesUnder,
  type FolderEntry,
  globMatcher,
  type LeftOut,
} from "./look/entries.ts";
import { type LookScope, type LookTarget, reach, viewOf } from "./look/scope.ts";
import { search } from "./look/search.ts";

const MAX_READ_BYTES = 256 * 1024;
const LF = 0x0a;

const MAX_NAMES = 5000;

/** Reads, lists, finds or searches. The result is for the model: its paths are relative and its secrets gone. */
export async function look(action: LookAction, scope: LookScope): Promise<Record<string, unknown>> {
  try {
    scope.signal?.throwIfAborted();
    const target = await reach(action.path, scope);
    switch (action.kind) {
      case "read":
        return await read(action, target, scope);
      case "list":
        return await list(action, target, scope);
      case "find":
        return await find(action, target, scope);
      case "search":
        return await search(action, target, scope);
    }
  } catch (error) {
    throw toGravlockError(error);
  }
}

/** Offsets count the UTF-8 bytes of what is shown, so they mean the same in every encoding. */
async function read(
  action: ReadAction,
  file: LookTarget,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { startLine = 1, endLine, byteOffset = 0, byteLimit = Number.POSITIVE_INFINITY } = action;
  requireRange(file.relative, startLine, endLine);
  const view = await viewOf(file, scope);
  const lines = countLines(view.byteString);
  const from = skipLines(view.byteString, startLine - 1);
  const to = endLine === undefined ? undefined : skipLines(view.byteString, endLine - startLine + 1, from);
  const chosen = Buffer.from(view.byteString.slice(from, to), "latin1");
  const start = characterStart(chosen, Math.min(byteOffset, chosen.length));
  const end = endOf(chosen, start, byteOffset + byteLimit);
  const lineAt = (offset: number) => startLine + countLines(chosen.toString("latin1", 0, offset + 1)) - 1;
  const result = {
    path: file.relative,
    content: chosen.toString("utf8", start, end),
    ...(end > start && { start_line: lineAt(start), end_line: lineAt(end - 1) }),
    total_lines: lines,
    ...(view.redacted > 0 && { redacted: view.redacted }),
    ...(view.fault && { warning: `${view.fault} ${UNDECODABLE_NOTE}` }),
  };
  if (end === start && lines > 0) {
    return { ...result, note: `That is past the end. The file has ${count(lines, "line")}.` };
  }
  if (end === chosen.length) return result;
  const nextLine = chosen[end - 1] === LF ? lineAt(end) : undefined;
  const byOffset = `ask for the same lines from byte offset ${end}`;
  const how = nextLine ? `read on from line ${nextLine}, or ${byOffset}` : byOffset;
  const note = `${size(chosen.length - end)} more follow. To see them, ${how}.`;
  return { ...result, truncated: true, ...(nextLine && { next_line: nextLine }), next_offset: end, note };
}

/** Our own limit cuts at a line's end where it can. No cut splits a character or comes back with nothing. */
function endOf(bytes: Buffer, start: number, asked: number): number {
  const wanted = Math.min(asked, bytes.length);
  const limit = start + MAX_READ_BYTES;
  const lineEnd = wanted > limit ? bytes.lastIndexOf(LF, limit - 1) + 1 : 0;
  if (lineEnd > start) return lineEnd;
  let end = Math.max(characterStart(bytes, Math.min(wanted, limit)), Math.min(start + 1, bytes.length));
  while (continues(bytes[end])) end++;
  return end;
}

function characterStart(bytes: Buffer, offset: number): number {
  return continues(bytes[offset]) ? characterStart(bytes, offset - 1) : offset;
}

function continues(byte = 0): boolean {
  return (byte & 0xc0) === 0x80;
}

async function list(
  action: ListAction,
  folder: LookTarget,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { found, ...rest } = await collect(folder, { ...action, maxDepth: 1 }, scope, () => true);
  const entries = found.map(({ path, dirent }) => ({
    name: dirent.name,
    is_dir: dirent.isDirectory(),
    size: dirent.isFile() ? (lstatSync(join(scope.root, path), { throwIfNoEntry: false })?.size ?? 0) : 0,
    ...(dirent.isSymbolicLink() && { is_symlink: true }),
  }));
  return { path: folder.relative, entries, ...rest };
}

async function find(
  action: FindAction,
  folder: LookTarget,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { pattern, type, extensions = [], ignoreCase } = action;
  const matches = globMatcher([pattern || "*"], folder, ignoreCase);
  const endings = extensions.map((extension) => `.${extension.replace(/^\*?\./, "").toLowerCase()}`);
  const isWanted = ({ path, dirent }: FolderEntry) =>
    (type === undefined || dirent.isDirectory() === (type === "directory")) &&
    (endings.length === 0 || endings.some((ending) => path.toLowerCase().endsWith(ending))) &&
    matches(path);
  const { found, ...rest } = await collect(folder, action, scope, isWanted);
  return { files: found.map(({ path, dirent }) => (dirent.isDirectory() ? `${path}/` : path)), ...rest };
}

async function collect(
  folder: LookTarget,
  options: EntryOptions,
  scope: LookScope,
  isWanted: (entry: FolderEntry) => boolean,
) {
  if (!folder.isFolder) {
    throw new GravlockError(
      "not_found",
      `${folder.relative} is a file, not a folder.`,
      "Read it, or name its folder.",
    );
  }
  const found: FolderEntry[] = [];
  const leftOut: LeftOut = {};
  for await (const entry of entriesUnder(folder, options, scope, leftOut)) {
    if (!isWanted(entry)) continue;
    if (found.length === MAX_NAMES) {
      const note = `These are the first ${grouped(MAX_NAMES)} names; the next is ${entry.path}. Use a narrower glob or folder.`;
      return { found, ...leftOut, truncated: true, note };
    }
    found.push(entry);
  }
  return { found, ...leftOut };
}
