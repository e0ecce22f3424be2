import { type Dirent, existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { MIB } from "../../core/limits.ts";
import { isInside } from "../confine.ts";
import { relativePath } from "../relative-path.ts";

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

/** Finds out where the links in these `node_modules` folders lead. */
export function inspectPackages(folders: readonly string[], workspace: string): Packages {
  const own = new Set<string>();
  const installed = new Set<string>();
  const outside = new Set<string>();
  for (const { name, real } of folders.flatMap((folder) => packagesIn(folder))) {
    if (folders.some((folder) => isInside(folder, real))) installed.add(real);
    else if (isInside(workspace, real)) own.add(name);
    else if (!isInside(real, workspace) && existsSync(join(real, "package.json"))) outside.add(real);
  }
  const needsOwn = (folder: string) => needsOf(folder).some((name) => own.has(name));
  let depends: boolean | undefined;
  const dependsOnWorkspace = () => {
    depends ??= own.size > 0 && [...installed].some(needsOwn);
    return depends;
  };
  return { dependsOnWorkspace, outside: [...outside] };
}

function packagesIn(modules: string, folder = modules): { name: string; real: string }[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name.startsWith(".") || entry.isFile()) return [];
    if (entry.name.startsWith("@") && folder === modules) return packagesIn(modules, path);
    const real = entry.isSymbolicLink() && existsSync(path) ? realpathSync.native(path) : path;
    return [{ name: relativePath(modules, path), real }];
  });
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // The copy that follows reports what cannot be read.
    return [];
  }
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
