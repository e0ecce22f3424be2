import { join } from "node:path";
import type { SearchAction } from "../../core/actions.ts";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { entriesUnder, type LeftOut, tally } from "./entries.ts";
import { globMatcher } from "./globs.ts";
import { ripgrepLaunch } from "./ripgrep.ts";
import { type LookScope, type Target, type View, viewOf } from "./scope.ts";

export interface SearchedFile extends View {
  path: string;
}

// A batch's paths go on one command line, which Windows limits to 32,767 characters.
const MAX_PATH_CHARS = { win32: 20_000, other: 200_000 };
const MAX_BATCH_CHARS = 16 * MIB;
// A file may be searched in a copy, under the temp folder.
const COPY_PATH_CHARS = 100;

/** The files that a search covers, redacted and in batches. The last batch may be empty. */
export async function* batchesOf(
  action: SearchAction,
  target: Target,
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
  let batch: { files: SearchedFile[]; chars: number; pathChars: number } = {
    files: [],
    chars: 0,
    pathChars: 0,
  };
  for await (const { path, dirent } of entriesUnder(
    target,
    { exclude: unwanted, includeIgnored },
    scope,
    leftOut,
  )) {
    if (!dirent.isFile() || !filters.every((matches) => matches(path))) continue;
    const view = await tryView(path, scope, leftOut);
    if (!view) continue;
    batch.files.push({ path, ...view });
    batch.chars += view.byteString.length;
    batch.pathChars += Math.max(path.length, COPY_PATH_CHARS);
    if (batch.chars < MAX_BATCH_CHARS && batch.pathChars < maxPathChars) continue;
    yield batch.files;
    batch = { files: [], chars: 0, pathChars: 0 };
  }
  yield batch.files;
}

async function tryView(path: string, scope: LookScope, leftOut: LeftOut): Promise<View | undefined> {
  try {
    return await viewOf({ absolute: join(scope.root, path), relative: path }, scope);
  } catch (error) {
    if (!(error instanceof GravlockError)) throw error;
    if (error.code === "too_large") tally(leftOut, "too_large");
    else tally(leftOut, error.code === "not_text" ? "binary" : "unreadable");
    return undefined;
  }
}

async function globsOfType(type: string, { system, root, signal }: LookScope): Promise<string[]> {
  const { stdout } = await system.run(await ripgrepLaunch(system, root, ["--type-list"]), { signal });
  const line = stdout.text.split(/\r?\n/).find((each) => each.startsWith(`${type}: `));
  if (line) return line.slice(type.length + 2).split(", ");
  const remedy = "Use one such as ts, py, go or rust, or give a glob.";
  throw new GravlockError("invalid_arguments", `ripgrep has no file type called "${type}".`, remedy);
}
