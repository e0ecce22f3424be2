import { existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { GravlockError } from "../../core/errors.ts";
import type { Environment } from "../../core/host.ts";
import { some } from "../../core/wording.ts";
import type { Mount } from "../../system/sandbox.ts";
import { isInside, realPathOf } from "../confine.ts";
import { linkableKindOf } from "../dependency-names.ts";
import { foldersTo, relativePath } from "../relative-path.ts";
import { isFolder } from "../stats.ts";
import { type Layout, parentsOf, type StageJob } from "./layout.ts";
import { Mirror, type Root } from "./mirror.ts";
import { inspectPackages } from "./node-packages.ts";
import type { Survey } from "./survey.ts";

export interface Dependencies {
  /** Real folders that the stage links to. */
  readable: string[];
  /** Those of them that are the user's own packages outside the workspace. */
  neighbours: string[];
  /** The real Python environments. */
  environments: string[];
  notices: string[];
  mounts(): Mount[];
  onDisk(relative: string): string;
  /** Refuses a path that commands would not see, since a mount covers it. */
  requireEditable(relative: string): void;
  restore(): Promise<void>;
}

/** Makes the workspace's installed code usable from the stage. */
export async function provideDependencies(
  { dependencies: paths, withholds }: Survey,
  job: StageJob,
  isolate: boolean,
): Promise<Dependencies> {
  const { layout } = job;
  const { workspace, isMounted } = layout;
  const found = [...paths.map((path) => join(workspace, path)), ...layout.outerModules].map(resolveRoot);
  const sourcesOf = (kind: Root["kind"]) => found.flatMap((root) => (root.kind === kind ? root.source : []));
  const { dependsOnWorkspace, outside } = inspectPackages(sourcesOf("node"), workspace);
  const roots = found.map((root, at): Root => {
    // Node resolves a package's imports from its real place, from where it would find the workspace's old code.
    const findsOldCode = root.kind === "node" && !isMounted && dependsOnWorkspace();
    if (isolate || root.kind === undefined || findsOldCode) return { ...root, linkedAt: undefined };
    // A mounted stage covers the real folder, which is then shown at a path of ours.
    return { ...root, linkedAt: isMounted ? join(layout.shared, String(at), root.path) : root.source };
  });

  const mirror = new Mirror(job, withholds);
  for (const root of roots) await mirror.add(root);
  const moved = isMounted ? [...mirror.linked] : [];
  for (const root of moved) surround(root, layout, outside);
  return {
    readable: [...outside, ...roots.flatMap(({ source, linkedAt }) => (linkedAt === source ? source : []))],
    neighbours: outside,
    environments: sourcesOf("python"),
    notices: isMounted ? [] : outsideNotice(outside),
    mounts: () =>
      [
        ...moved.map(({ source, linkedAt = source }) => ({ source, at: linkedAt })),
        ...[...mirror.mountPoints].flatMap(([at, source]) =>
          isRealFolder(layout.placeOf(at)) ? { source, at } : [],
        ),
      ].map((mount) => ({ ...mount, access: "readable" })),
    onDisk(path) {
      const place = realPathOf(join(layout.stage, path));
      const empties = [
        ...moved.map(({ source, linkedAt = source }) => ({ source, empty: linkedAt })),
        ...[...mirror.mountPoints].map(([at, source]) => ({ source, empty: layout.placeOf(at) })),
      ];
      const cover = empties.find(({ empty }) => isInside(empty, place));
      return cover ? join(cover.source, relative(cover.empty, place)) : place;
    },
    requireEditable(path) {
      if (![...mirror.mountPoints.keys()].some((point) => isInside(point, join(workspace, path)))) return;
      const reason = `${path} is among the installed packages, which are read-only.`;
      throw new GravlockError("protected_path", reason, "Change the project's own files.");
    },
    restore: () => mirror.restore(),
  };
}

/** An activated environment may lie deep in an ignored folder, as direnv's and pixi's do, where no survey looks. */
export function addActiveEnvironments(survey: Survey, { workspace }: Layout, env: Environment): void {
  for (const folder of [env.VIRTUAL_ENV, env.CONDA_PREFIX].flatMap((path) =>
    path ? realPathOf(path) : [],
  )) {
    if (!isInside(workspace, folder) || linkableKindOf(folder) !== "python") continue;
    const path = relativePath(workspace, folder);
    const parents = foldersTo(path);
    const isGiven = [...parents, path].some((part) => survey.dependencies.includes(part));
    if (isGiven || !parents.some((parent) => survey.skipped.has(parent))) continue;
    for (const parent of parents) survey.folders.set(parent, survey.folders.get(parent) ?? 0o755);
    survey.dependencies.push(path);
  }
}

/** A command may have put a link there, which a mount would follow. */
function isRealFolder(place: string): boolean {
  return isFolder(place) && realPathOf(place) === place;
}

/** Gives a moved folder links to all that lay around it, so that its packages find the stage's code as they would. */
function surround({ path, linkedAt = path }: Root, layout: Layout, outside: readonly string[]): void {
  mkdirSync(linkedAt, { recursive: true });
  const shown = [layout.workspace, ...layout.outerModules, ...outside];
  const namesIn = (folder: string) =>
    isInside(layout.workspace, folder)
      ? readdirSync(layout.placeOf(folder))
      : shown.flatMap((other) => (isInside(folder, other) ? relative(folder, other).split(sep, 1) : []));
  for (const step of [path, ...parentsOf(path).slice(0, -1)]) {
    const folder = dirname(step);
    for (const name of new Set(namesIn(folder))) {
      const link = join(linkedAt, relative(path, folder), name);
      if (name !== "" && name !== basename(step)) symlinkSync(join(folder, name), link);
    }
  }
}

/** A linked folder is followed only to another of its kind, so that a link cannot open up just any folder. */
function resolveRoot(path: string) {
  const real = existsSync(path) ? realpathSync.native(path) : path;
  const kind = linkableKindOf(real);
  return { path, source: kind ? real : path, kind };
}

function outsideNotice(packages: readonly string[]): string[] {
  if (packages.length === 0) return [];
  const effect = "are used where they are, and if they import the workspace they get it without the change";
  return [`Linked packages outside the workspace ${effect}: ${some(packages)}.`];
}
