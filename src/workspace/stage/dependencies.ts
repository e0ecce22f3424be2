import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { z } from "zod";
import { GravlockError } from "../../core/errors.ts";
import { MIB } from "../../core/limits.ts";
import { some } from "../../core/wording.ts";
import type { Mount } from "../../system/sandbox.ts";
import { isInside, realPathOf } from "../confine.ts";
import { linkableKindOf } from "../dependency-names.ts";
import { parentsOf, relativePath } from "../relative-path.ts";
import { isFolder } from "../stats.ts";
import { entriesOf } from "../walk.ts";
import { removeEntry } from "./disk.ts";
import type { StageJob, StageLayout } from "./layout.ts";
import { type DependencyFolder, Mirror } from "./mirror.ts";
import type { StageSurvey } from "./survey.ts";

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
  /** Takes them off the stage, to make room for others. */
  remove(): Promise<void>;
}

/** Dependency folders to use in place of the workspace's own. */
export interface InstalledFolders {
  /** The copy of the workspace in which they were installed. */
  folder: string;
  paths: readonly string[];
}

const MAX_MANIFEST_BYTES = MIB;

const names = z.record(z.string(), z.unknown()).optional();
const manifestSchema = z.object({
  dependencies: names,
  peerDependencies: names,
  optionalDependencies: names,
});

interface Packages {
  /** An installed package says that it needs one of the workspace's own. */
  dependsOnWorkspace(): boolean;
  /** The real folders of linked packages that lie outside the workspace. */
  outside: string[];
}

/** Makes the workspace's installed code usable from the stage. */
export async function provideDependencies(
  { dependencies: own, withholds }: StageSurvey,
  job: StageJob,
  isolate: boolean,
  installed?: InstalledFolders,
): Promise<Dependencies> {
  const { layout } = job;
  const { workspace, isMounted } = layout;
  const fresh = installed ? newRoots(installed, own, layout) : [];
  const kept = own
    .map((path) => join(workspace, path))
    .filter((path) => !fresh.some((root) => isInside(root.path, path)));
  const found = [...[...kept, ...layout.outerModules].map(resolveRoot), ...fresh];
  const sourcesOf = (kind: DependencyFolder["kind"]) =>
    found.flatMap((root) => (root.kind === kind ? root.source : []));
  const { dependsOnWorkspace, outside } = inspectPackages(
    sourcesOf("node"),
    [workspace, installed?.folder ?? []].flat(),
  );
  const roots = found.map((root, at): DependencyFolder => {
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
    async remove() {
      for (const [at, { path }] of roots.entries()) {
        if (isRealFolder(dirname(layout.placeOf(path)))) await removeEntry(layout.placeOf(path));
        await removeEntry(join(layout.shared, String(at)));
      }
    },
  };
}

/** A command may have put a link there, which a mount would follow. */
function isRealFolder(place: string): boolean {
  return isFolder(place) && realPathOf(place) === place;
}

/** Gives a moved folder links to all that lay around it, so that its packages find the stage's code as they would. */
function surround(
  { path, linkedAt = path }: DependencyFolder,
  layout: StageLayout,
  outside: readonly string[],
): void {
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

/** Left out are those whose place is taken, as by a fixture called `node_modules`, or lies behind a link. */
function newRoots({ folder, paths }: InstalledFolders, own: readonly string[], layout: StageLayout) {
  const outermost = paths.map((path) => own.find((each) => path.startsWith(`${each}/`)) ?? path);
  return [...new Set(outermost)].flatMap((name) => {
    const [path, source] = [join(layout.workspace, name), join(folder, name)];
    const place = layout.placeOf(path);
    if (realPathOf(place) !== place || existsSync(place)) return [];
    return { path, source, kind: linkableKindOf(source), installedIn: folder };
  });
}

function outsideNotice(packages: readonly string[]): string[] {
  if (packages.length === 0) return [];
  const effect = "are used where they are, and if they import the workspace they get it without the change";
  return [`Linked packages outside the workspace ${effect}: ${some(packages)}.`];
}

/** Finds out where the links in these `node_modules` folders lead. */
function inspectPackages(folders: readonly string[], workspaces: readonly string[]): Packages {
  const own = new Set<string>();
  const installed = new Set<string>();
  const outside = new Set<string>();
  for (const { name, real } of folders.flatMap((folder) => packagesIn(folder))) {
    if (folders.some((folder) => isInside(folder, real))) installed.add(real);
    else if (workspaces.some((workspace) => isInside(workspace, real))) own.add(name);
    else if (
      !workspaces.some((workspace) => isInside(real, workspace)) &&
      existsSync(join(real, "package.json"))
    )
      outside.add(real);
  }
  const needsOwn = (folder: string) => needsOf(folder).some((name) => own.has(name));
  let depends: boolean | undefined;
  const dependsOnWorkspace = () => {
    depends ??= own.size > 0 && [...installed].some(needsOwn);
    return depends;
  };
  return { dependsOnWorkspace, outside: [...outside] };
}

/** The copy that follows reports what cannot be read. */
function packagesIn(modules: string, folder = modules): { name: string; real: string }[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name.startsWith(".") || entry.isFile()) return [];
    if (entry.name.startsWith("@") && folder === modules) return packagesIn(modules, path);
    const real = entry.isSymbolicLink() && existsSync(path) ? realpathSync.native(path) : path;
    return [{ name: relativePath(modules, path), real }];
  });
}

function needsOf(folder: string): string[] {
  try {
    const file = join(folder, "package.json");
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_MANIFEST_BYTES) return [];
    const manifest = manifestSchema.parse(JSON.parse(readFileSync(file, "utf8").trimStart()));
    return Object.values(manifest).flatMap((group) => Object.keys(group ?? {}));
  } catch {
    return [];
  }
}
