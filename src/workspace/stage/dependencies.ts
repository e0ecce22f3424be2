import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { some } from "../../core/wording.ts";
import { isInside } from "../confine.ts";
import { linkableKindOf } from "./dependency-names.ts";
import type { Layout, StageJob } from "./layout.ts";
import { Mirror } from "./mirror.ts";
import { inspectPackages } from "./node-packages.ts";

/** Makes the workspace's installed code usable from the stage. `paths` are relative to the workspace. */
export async function provideDependencies(
  paths: readonly string[],
  job: StageJob,
  isolate: boolean,
): Promise<{ mirror: Mirror; readable: string[]; notices: string[] }> {
  const { layout } = job;
  const roots = [...paths.map((path) => join(layout.workspace, path)), ...layout.outerModules].map(
    resolveRoot,
  );
  const modules = roots.filter(({ kind }) => kind === "node").map(({ source }) => source);
  const { dependsOnWorkspace, outside } = inspectPackages(modules, layout.workspace);

  const mirror = new Mirror(job);
  const readable = new Set(outside);
  for (const root of roots) {
    // Node resolves a package's imports from its real place, from where it would find the workspace's old code.
    const isLinked = !isolate && root.kind !== undefined && !(root.kind === "node" && dependsOnWorkspace);
    if (isLinked) readable.add(root.source);
    await mirror.add({ ...root, isLinked });
  }
  return {
    mirror,
    readable: [...readable],
    notices: [...outsideNotice(outside), ...pythonNotice(roots, layout)],
  };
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

function pythonNotice(roots: readonly ReturnType<typeof resolveRoot>[], { workspace }: Layout): string[] {
  const isPackage = ["pyproject.toml", "setup.py"].some((name) => existsSync(join(workspace, name)));
  if (!isPackage || roots.some(({ kind, path }) => kind === "python" && isInside(workspace, path))) return [];
  return [
    "The workspace has no ignored Python environment of its own. If it is installed elsewhere as editable, " +
      "a check may import it without the change; set PYTHONPATH in the verify command.",
  ];
}
