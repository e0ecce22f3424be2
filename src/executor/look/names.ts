import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { FindAction, ListAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { grouped } from "../../core/wording.ts";
import { type Entry, type EntryOptions, entriesUnder, type LeftOut } from "./entries.ts";
import { globMatcher } from "./globs.ts";
import type { LookScope, Target } from "./scope.ts";

const MAX_NAMES = 5000;

export async function list(
  action: ListAction,
  folder: Target,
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

export async function find(
  action: FindAction,
  folder: Target,
  scope: LookScope,
): Promise<Record<string, unknown>> {
  const { pattern, type, extensions = [], ignoreCase } = action;
  const matches = globMatcher([pattern || "*"], folder, ignoreCase);
  const endings = extensions.map((extension) => `.${extension.replace(/^\*?\./, "").toLowerCase()}`);
  const isWanted = ({ path, dirent }: Entry) =>
    (type === undefined || dirent.isDirectory() === (type === "directory")) &&
    (endings.length === 0 || endings.some((ending) => path.toLowerCase().endsWith(ending))) &&
    matches(path);
  const { found, ...rest } = await collect(folder, action, scope, isWanted);
  return { files: found.map(({ path, dirent }) => (dirent.isDirectory() ? `${path}/` : path)), ...rest };
}

async function collect(
  folder: Target,
  options: EntryOptions,
  scope: LookScope,
  isWanted: (entry: Entry) => boolean,
) {
  if (!folder.isFolder) {
    throw new GravlockError(
      "not_found",
      `${folder.relative} is a file, not a folder.`,
      "Read it, or name its folder.",
    );
  }
  const found: Entry[] = [];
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
