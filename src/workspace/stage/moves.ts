import { join, posix } from "node:path";
import type { FileChange } from "../../core/change.ts";
import { pacer } from "../../core/pace.ts";
import { isDependencyPath } from "../dependency-names.ts";
import { versionAt } from "../read-file.ts";
import { statsAt } from "../stats.ts";
import { type WalkStep, walk } from "../walk.ts";
import type { StageState } from "./scan.ts";

/** A file on the stage that may be all that is left of deleted ones. */
interface FileMove {
  path: string;
  from: string[];
}

const COMPRESSED = /\.(gz|bz2|xz|zst|lz4|lzma|br|z|zip|7z|gpg|age|enc)$/i;
const ARCHIVE = /\.(tar(\.\w+)?|tgz|zip|7z)$/i;
const BACKUP = /(~|\.(bak|old|orig|backup|save|disabled))$/i;

/**
 * Where the files that a change deletes have gone, among those that it leaves out: the `ignored` and the `unseen`.
 * `gone` are those of which there is no trace, and `suspects` the ignored files that could hold them all the same.
 */
export async function findMoves(
  changes: readonly FileChange[],
  { ignored, unseen }: { ignored: readonly WalkStep[]; unseen: Iterable<string> },
  state: StageState,
): Promise<{ moves: FileMove[]; gone: string[]; suspects: string[] }> {
  const lost = lostIn(changes);
  if (lost.length === 0) return { moves: [], gone: [], suspects: [] };
  const passedOver = [...filesIn(ignored, state)];
  const moves = await movesAmong([...passedOver, ...unseen], lost, state);
  const moved = new Set(moves.flatMap(({ from }) => from));
  const gone = lost.map(({ path }) => path).filter((path) => !moved.has(path));
  return { moves, gone, suspects: suspectsAmong(passedOver, gone, state) };
}

/** The deleted files whose content is nowhere else in the change. */
function lostIn(changes: readonly FileChange[]): FileChange[] {
  const kept = new Set(changes.map(({ after }) => after?.digest));
  return changes.filter(({ before, after }) => before?.bytes.length && !after && !kept.has(before.digest));
}

/**
 * Those of the files that were moved, copied, compressed or packed from a lost one. A file that is merely built from
 * it, as `dist/a.js` is from `src/a.js`, is none.
 */
async function movesAmong(
  files: Iterable<string>,
  lost: readonly FileChange[],
  { layout, baseline, limits }: StageState,
): Promise<FileMove[]> {
  const stampOf = (path: string) => {
    const entry = baseline.entries.get(path);
    return entry?.kind === "file" ? entry.staged : undefined;
  };
  const bySize = indexOf(lost, ({ before }) => before?.bytes.length);
  const byInode = indexOf(lost, ({ path }) => stampOf(path)?.ino);
  const byName = indexOf(lost, ({ path }) => posix.basename(path));

  function sourcesOf(path: string): readonly FileChange[] {
    const absolute = join(layout.stage, path);
    const stats = statsAt(absolute);
    const isInstalled = isDependencyPath(path);
    if (!stats?.isFile() || (isInstalled && statsAt(join(layout.workspace, path))?.size === stats.size))
      return [];
    // Packages have folders of their own, so what lies beside them was put there by hand.
    const isLoose = isInstalled && !isDependencyPath(posix.dirname(posix.dirname(path)));
    if ((!isInstalled || isLoose) && ARCHIVE.test(path)) return lost;
    const name = posix.basename(path);
    const source = name.replace(COMPRESSED, "").replace(BACKUP, "");
    const alike = bySize.get(stats.size) ?? [];
    const digest = alike.length > 0 && versionAt(absolute, path, limits.changedFileBytes)?.digest;
    return [
      ...alike.filter(({ before }) => before?.digest === digest),
      // A new file may be given the number of a deleted one, but not its birth.
      ...(byInode.get(stats.ino) ?? []).filter(
        (old) => stats.birthtimeMs <= (stampOf(old.path)?.ctimeMs ?? 0),
      ),
      ...(((source !== name || isLoose) && byName.get(source)) || []),
    ];
  }

  const pace = pacer();
  const moves: FileMove[] = [];
  for (const path of files) {
    if (pace.isDue()) await pace.rest();
    const from = sourcesOf(path).map((source) => source.path);
    if (from.length > 0) moves.push({ path, from });
  }
  return moves;
}

/** Those of the ignored files that could hold a lost one's content. Installed packages count only by a new namesake. */
function suspectsAmong(files: readonly string[], lost: readonly string[], { layout }: StageState): string[] {
  const names = new Set(lost.map((path) => posix.basename(path)));
  return files.filter(
    (path) =>
      !isDependencyPath(path) || (names.has(posix.basename(path)) && !statsAt(join(layout.workspace, path))),
  );
}

/** The files among what a scan passed over, with those in the dependency folders that it did not enter. */
function* filesIn(ignored: readonly WalkStep[], { layout, dependencies }: StageState): Generator<string> {
  for (const { path, dirent } of ignored) {
    if (dirent.isFile()) yield path;
    if (!dirent.isDirectory() || !(isDependencyPath(dirent.name) || dependencies.has(path.slice(0, -1))))
      continue;
    for (const inner of walk(layout.stage, path, () => {})) {
      if (inner.dirent.isFile()) yield inner.path;
      inner.enter();
    }
  }
}

function indexOf<Key>(changes: readonly FileChange[], keyOf: (change: FileChange) => Key) {
  const index = new Map<Key, FileChange[]>();
  for (const change of changes) index.set(keyOf(change), [...(index.get(keyOf(change)) ?? []), change]);
  return index;
}
