import {
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  type Stats,
} from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { count, size } from "../../core/wording.ts";
import { isInside } from "../confine.ts";
import { statsAt } from "../stats.ts";
import { CLONE, openFolder, removeEntry, writeNew } from "./disk.ts";
import type { StageJob, StageLayout } from "./layout.ts";
import { makeLink, movePaths, repoint } from "./links.ts";
import { isSameStamp, type Stamp, stampOf } from "./stamp.ts";

/** Patterns for paths inside a dependency folder, each with a leading slash. */
const SHAPES = {
  node: {
    /** Real folders in the stage. Any other folder is one link, unless everything is copied. */
    opened: /^(\/\.bin|\/@[^/]+)?$/,
    /** On a mounted stage, shown in their own place. Each costs a mount, so packages themselves are linked. */
    mounted: /^\/\.(?!bin$)[^/]+$/,
    /** Left for tools to make again, since they have to write there. */
    caches: /^\/\.(cache|vite|vite-temp|vitest|tmp|astro|mf)$/,
    /** Files that may name the workspace by its absolute path. */
    rewritten: /^\/\.bin\/[^/]+$/,
  },
  python: {
    opened: /^(\/(bin|Scripts)|\/[Ll]ib(64)?(\/(python|pypy)[^/]*)?(\/site-packages)?)?$/,
    mounted: /^$/,
    caches: /\/site-packages\/__pycache__$/,
    rewritten: /^\/(bin|Scripts)\/[^/]+$|\/site-packages\/([^/]+\.(pth|egg-link)|_+editable[^/]+\.py)$/,
  },
};

const MAX_REWRITTEN_BYTES = MIB;

export interface DependencyFolder {
  /** Where the workspace has it, and where it really is. */
  path: string;
  source: string;
  kind: keyof typeof SHAPES | undefined;
  /** Where links to its packages lead. With none, they are copied. */
  linkedAt: string | undefined;
  /** The copy of the workspace that holds `source`, if it was installed for a change. */
  installedIn?: string;
}

/** What was put at each place in the stage. */
type MirroredEntries = Map<string, Stamp | "folder">;

/** Rebuilds dependency folders in the stage, from links to their packages or from copies. */
export class Mirror {
  /** The real folder for each empty one that a sandbox has to fill, by the workspace's path for it. */
  readonly mountPoints = new Map<string, string>();
  /** Those of which a package was linked. */
  readonly linked = new Set<DependencyFolder>();
  readonly #job: StageJob;
  readonly #withholds: (path: string) => boolean;
  readonly #made = new Map<DependencyFolder, MirroredEntries>();
  #files = 0;
  #bytes = 0;

  constructor(job: StageJob, withholds: (path: string) => boolean) {
    this.#job = job;
    this.#withholds = withholds;
  }

  async add(root: DependencyFolder): Promise<void> {
    this.#made.set(root, new Map());
    await this.#buildAll(root);
  }

  /** Removes what commands have added, such as caches, and builds a folder again if they changed it otherwise. */
  async restore(): Promise<void> {
    const { layout } = this.#job;
    for (const [root, made] of this.#made) {
      const top = layout.placeOf(root.path);
      if ((await this.#sweep(top, made)) === made.size) continue;
      await removeEntry(top);
      made.clear();
      [this.#files, this.#bytes] = [0, 0];
      await this.#buildAll(root);
    }
  }

  #buildAll(root: DependencyFolder): Promise<void> {
    // It may belong to a package that the change adds.
    if (root.installedIn) mkdirSync(dirname(this.#job.layout.placeOf(root.path)), { recursive: true });
    return this.#build(root, "");
  }

  /** Counts the entries that are as they were made, and removes the rest. */
  async #sweep(place: string, made: MirroredEntries): Promise<number> {
    const { pace } = this.#job;
    if (pace.isDue()) await pace.rest();
    const [stamp, stats] = [made.get(place), statsAt(place)];
    if (stamp === "folder" && stats?.isDirectory()) {
      let intact = 1;
      for (const { name } of openFolder(place)) intact += await this.#sweep(join(place, name), made);
      return intact;
    }
    if (typeof stamp === "object" && isSameStamp(stamp, stats)) return 1;
    await removeEntry(place);
    return 0;
  }

  async #build(root: DependencyFolder, inner: string): Promise<void> {
    const { layout, omissions, pace } = this.#job;
    if (pace.isDue()) await pace.rest();
    const shape = root.kind && SHAPES[root.kind];
    if (shape?.caches.test(inner)) return;
    const [source, place] = [join(root.source, inner), layout.placeOf(join(root.path, inner))];
    const name = relative(layout.workspace, join(root.path, inner));
    const stats = omissions.attempt(name, () => lstatSync(source));
    if (!stats || this.#isWithheld(root, name, stats)) return;
    this.#count(stats);

    if (stats.isSymbolicLink()) this.#copyLink(root, inner, name);
    else if (stats.isFile()) {
      const isRewritten = shape?.rewritten.test(inner) && stats.size <= MAX_REWRITTEN_BYTES;
      omissions.attempt(name, () => {
        if (isRewritten) writeNew(place, this.#rewrite(readFileSync(source), root), stats.mode);
        else copyFileSync(source, place, CLONE);
      });
    } else if (!stats.isDirectory()) omissions.add("special", name);
    else await this.#buildFolder(root, inner, name);
    const built = statsAt(place);
    if (built) this.#made.get(root)?.set(place, built.isDirectory() ? "folder" : stampOf(built));
  }

  /** npm's and Python's packages go whole: a rule such as `dist/` or `*.pem` is not meant for them. */
  #isWithheld({ kind }: DependencyFolder, name: string, stats: Stats): boolean {
    return (
      kind === undefined && this.#withholds(name.replaceAll(sep, "/") + (stats.isDirectory() ? "/" : ""))
    );
  }

  async #buildFolder(root: DependencyFolder, inner: string, name: string): Promise<void> {
    const { layout, omissions } = this.#job;
    const [source, path] = [join(root.source, inner), join(root.path, inner)];
    const shape = root.kind && SHAPES[root.kind];
    // An environment that was filled elsewhere names that place, so it cannot be shown as it is.
    const isMountable = shape?.mounted.test(inner) && !(root.installedIn && inner === "");
    if (root.linkedAt && layout.isMounted && isMountable) {
      mkdirSync(layout.placeOf(path));
      this.mountPoints.set(path, source);
    } else if (root.linkedAt && !shape?.opened.test(inner)) {
      makeLink(layout, join(root.linkedAt, inner), layout.placeOf(path), source);
      this.linked.add(root);
    } else {
      mkdirSync(layout.placeOf(path));
      const children = omissions.attempt(name, () => readdirSync(source)) ?? [];
      for (const child of children) await this.#build(root, `${inner}/${child}`);
    }
  }

  #copyLink(root: DependencyFolder, inner: string, name: string): void {
    const { layout, omissions } = this.#job;
    const [source, path] = [join(root.source, inner), join(root.path, inner)];
    const written = readlinkSync(source);
    const target = resolve(dirname(source), written);
    const text = isInside(root.source, target)
      ? relative(dirname(source), target) || "."
      : repoint(layout, path, source === path ? written : asInWorkspace(target, root, layout));
    if (text === undefined) omissions.add("leadsBack", name);
    else makeLink(layout, text, layout.placeOf(path), source);
  }

  /** Scripts name their interpreter, and editable installs their sources, by absolute path. */
  #rewrite(bytes: Buffer, root: DependencyFolder): Buffer {
    const text = bytes.toString();
    if (text.includes("\0") || text.includes("\uFFFD")) return bytes;
    const { workspace, stage, placeOf } = this.#job.layout;
    const doubled = (path: string) => path.replaceAll("\\", "\\\\");
    const moves = new Map([
      [root.source, placeOf(root.path)],
      [workspace, stage],
      ...(root.installedIn ? [[root.installedIn, stage] as const] : []),
      [doubled(workspace), doubled(stage)],
    ]);
    return Buffer.from(movePaths(text, moves));
  }

  #count(stats: Stats): void {
    const { dependencyFiles, dependencyBytes } = this.#job.limits;
    this.#files++;
    if (stats.isFile()) this.#bytes += stats.size;
    if (this.#files <= dependencyFiles && this.#bytes <= dependencyBytes) return;
    const limit = this.#files > dependencyFiles ? count(dependencyFiles, "file") : size(dependencyBytes);
    const reason = `The dependency folders that have to be copied hold more than ${limit}.`;
    throw new GravlockError(
      "too_large",
      reason,
      "Use a smaller workspace, or remove packages that it does not need.",
    );
  }
}

function asInWorkspace(
  target: string,
  { installedIn }: DependencyFolder,
  { workspace }: StageLayout,
): string {
  return installedIn && isInside(installedIn, target)
    ? join(workspace, relative(installedIn, target))
    : target;
}
